//! Ties thread indices to the function that asks for them.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::Block;

/// The functions and methods whose first argument is the hidden local.
const BORROWERS: [&str; 5] =
    ["index_1d", "index_2d", "index_2d_runtime", "warp_index", "get_mut_indexed"];

/// `body`, with a hidden local that every index in it borrows. `context` is the name and the domain of a
/// launch context to bind.
pub fn with_scope(body: &Block, known_1d: bool, context: Option<(Ident, usize)>) -> TokenStream {
    let scope = Ident::new("_scope", Span::mixed_site());
    let statements = body.stmts.iter().map(|statement| lend(&scope, statement.to_token_stream()));
    let context = context.map(|(name, domain)| {
        quote!(let #name = unsafe { ::cuda_device::thread::LaunchContext::<#domain>::new(&#scope) };)
    });
    quote!({
        let #scope = unsafe { ::cuda_device::thread::Scope::new(#known_1d) };
        #context
        #(#statements)*
    })
}

/// It works on tokens, not syntax, so that it reaches into the arguments of macros too.
fn lend(scope: &Ident, tokens: TokenStream) -> TokenStream {
    // The borrower whose path has not ended yet, and the depth within its `::<..>`.
    let (mut name, mut depth) = (None, 0);
    let rewrite = |token| {
        let callee = name.filter(|_| depth == 0);
        match &token {
            TokenTree::Punct(mark) if name.is_some() && mark.as_char() == ':' => {}
            TokenTree::Punct(mark) if name.is_some() && mark.as_char() == '<' => depth += 1,
            TokenTree::Punct(mark) if depth > 0 && mark.as_char() == '>' => depth -= 1,
            TokenTree::Ident(word) if depth == 0 || BORROWERS.iter().any(|known| word == known) => {
                (name, depth) = (BORROWERS.into_iter().find(|known| word == known), 0);
            }
            _ => name = name.filter(|_| depth > 0),
        }
        let TokenTree::Group(group) = token else { return token };
        let mut inner = lend(scope, group.stream());
        let is_call = |callee| inner.is_empty() != (callee == "index_2d_runtime");
        if group.delimiter() == Delimiter::Parenthesis && callee.is_some_and(is_call) {
            inner = quote!(&#scope, #inner);
        }
        let mut rewritten = Group::new(group.delimiter(), inner);
        rewritten.set_span(group.span());
        rewritten.into()
    };
    tokens.into_iter().map(rewrite).collect()
}
