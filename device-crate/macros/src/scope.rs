//! Ties thread indices to the function that asks for them.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::Block;

/// `body`, with a hidden local that every `index_1d()` in it borrows.
pub fn with_scope(body: &Block, known_1d: bool) -> TokenStream {
    let scope = Ident::new("_scope", Span::mixed_site());
    let statements = body.stmts.iter().map(|statement| lend(&scope, statement.to_token_stream()));
    quote!({
        let #scope = unsafe { ::cuda_device::thread::Scope::new(#known_1d) };
        #(#statements)*
    })
}

/// It works on tokens, not syntax, so that it reaches into the arguments of macros too.
fn lend(scope: &Ident, tokens: TokenStream) -> TokenStream {
    let mut follows_name = false;
    let rewrite = |token| {
        let is_call = follows_name;
        follows_name = matches!(&token, TokenTree::Ident(name) if name == "index_1d");
        let TokenTree::Group(group) = token else { return token };
        let has_no_arguments =
            group.delimiter() == Delimiter::Parenthesis && group.stream().is_empty();
        let inner =
            if is_call && has_no_arguments { quote!(&#scope) } else { lend(scope, group.stream()) };
        let mut rewritten = Group::new(group.delimiter(), inner);
        rewritten.set_span(group.span());
        rewritten.into()
    };
    tokens.into_iter().map(rewrite).collect()
}
