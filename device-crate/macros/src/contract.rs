//! Reads `#[launch_bounds]` and `#[launch_contract]`, and writes the launcher's checks.

use crate::is_named;
use crate::parameter::Parameter;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Attribute, BinOp, Error, Expr, ExprPath, LitInt, Result, Token};

#[derive(Default)]
pub struct Contract {
    /// Present exactly when the kernel has a `#[launch_contract]`.
    pub domain: Option<usize>,
    /// Whether it has `coordinates = u32`.
    pub is_narrow: bool,
    block: Option<[Expr; 3]>,
    requires: Vec<Expr>,
    /// The least and the most.
    shared_bytes: Option<[Expr; 2]>,
    shared_alignment: Option<Expr>,
    max_threads: Option<Expr>,
    min_blocks: Option<Expr>,
}

impl Contract {
    pub fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut contract = Self::default();
        for bounds in attributes.iter().filter(|attribute| is_named(attribute, "launch_bounds")) {
            contract.parse_bounds(bounds)?;
        }
        for terms in attributes.iter().filter(|attribute| is_named(attribute, "launch_contract")) {
            contract.parse_terms(terms)?;
        }
        Ok(contract)
    }

    fn parse_bounds(&mut self, attribute: &Attribute) -> Result<()> {
        let bounds = attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
        if !(1..=2).contains(&bounds.len()) {
            let usage = "expected `launch_bounds(max_threads)` or `(max_threads, min_blocks)`";
            return Err(Error::new_spanned(attribute, usage));
        }
        let mut bounds = bounds.into_iter();
        (self.max_threads, self.min_blocks) = (bounds.next(), bounds.next());
        Ok(())
    }

    fn parse_terms(&mut self, attribute: &Attribute) -> Result<()> {
        attribute.parse_nested_meta(|term| {
            if term.path.is_ident("domain") {
                let domain = term.value()?.parse::<LitInt>()?.base10_parse()?;
                if !(1..=3).contains(&domain) {
                    return Err(term.error("the domain is 1, 2 or 3"));
                }
                self.domain = Some(domain);
            } else if term.path.is_ident("block") {
                let extents = items(term.value()?.parse()?).try_into();
                self.block = Some(extents.map_err(|_| term.error("expected `block = (x, y, z)`"))?);
            } else if term.path.is_ident("coordinates") {
                if term.value()?.parse::<syn::Ident>()? != "u32" {
                    return Err(term.error("expected `coordinates = u32`"));
                }
                self.is_narrow = true;
            } else if term.path.is_ident("requires") {
                self.requires.extend(items(term.value()?.parse()?));
            } else if term.path.is_ident("dynamic_shared") {
                let bytes: Expr = term.value()?.parse()?;
                self.shared_bytes = Some([bytes.clone(), bytes]);
            } else if term.path.is_ident("dynamic_shared_range") {
                let ends = items(term.value()?.parse()?).try_into();
                self.shared_bytes = Some(ends.map_err(|_| term.error("expected `(least, most)`"))?);
            } else if term.path.is_ident("dynamic_shared_alignment") {
                self.shared_alignment = Some(term.value()?.parse()?);
            } else {
                let known = "`domain`, `block`, `coordinates`, `requires`, `dynamic_shared`, \
                    `dynamic_shared_range` or `dynamic_shared_alignment`";
                return Err(term.error(format!("expected {known}")));
            }
            Ok(())
        })?;
        if self.domain.is_none() {
            return Err(Error::new_spanned(attribute, "a contract needs `domain = 1`, `2` or `3`"));
        }
        if self.block.is_none() && self.max_threads.is_none() {
            let missing = "a contract needs `block = (x, y, z)`, or a `#[launch_bounds]` beside it";
            return Err(Error::new_spanned(attribute, missing));
        }
        Ok(())
    }

    /// The most threads in a block, as a `u32` expression; 0 for no limit.
    pub fn max_threads(&self) -> TokenStream {
        match (&self.max_threads, &self.block) {
            (Some(threads), _) => quote!((#threads) as u32),
            (None, Some([x, y, z])) => quote!(((#x) as u32) * ((#y) as u32) * ((#z) as u32)),
            (None, None) => quote!(0),
        }
    }

    /// The blocks that must fit on a multiprocessor, as a `u32` expression; 0 for no demand.
    pub fn min_blocks(&self) -> TokenStream {
        self.min_blocks.as_ref().map_or(quote!(0), |blocks| quote!((#blocks) as u32))
    }

    /// The least dynamic shared memory of any launch, as a `u32` expression.
    pub fn least_shared_bytes(&self) -> TokenStream {
        self.shared_bytes.as_ref().map_or(quote!(0), |[least, _]| quote!((#least) as u32))
    }

    /// The least alignment of dynamic shared memory.
    pub fn shared_alignment(&self) -> Option<&Expr> {
        self.shared_alignment.as_ref()
    }

    /// Every constant expression that the contract depends on.
    pub fn constants(&self, parameters: &[Parameter]) -> Vec<Expr> {
        struct Names<'a>(&'a [Parameter], Vec<Expr>);
        impl VisitMut for Names<'_> {
            fn visit_expr_path_mut(&mut self, name: &mut ExprPath) {
                if !self.0.iter().any(|parameter| name.path.is_ident(&parameter.name)) {
                    self.1.push(Expr::Path(name.clone()));
                }
            }
        }
        let mut names = Names(parameters, Vec::new());
        self.requires.iter().for_each(|item| names.visit_expr_mut(&mut item.clone()));
        let shape = self.block.iter().flatten().chain(self.shared_bytes.iter().flatten());
        shape.chain(&self.max_threads).cloned().chain(names.1).collect()
    }

    /// An expression that is an error unless `config` has the shape that the contract asks for.
    pub fn shape_check(&self, kernel: &str, config: impl ToTokens) -> TokenStream {
        let (domain, max_threads, is_narrow) =
            (self.domain.unwrap_or(3), self.max_threads(), self.is_narrow);
        let block = match &self.block {
            Some(extents) => quote!(::core::option::Option::Some([#((#extents) as u32),*])),
            None => quote!(::core::option::Option::None),
        };
        let shared_bytes = match (&self.shared_bytes, self.domain) {
            (Some(ends), _) => quote!([#((#ends) as u32),*]),
            (None, Some(_)) => quote!([0, 0]),
            (None, None) => quote!([0, u32::MAX]),
        };
        quote! {
            ::cuda_device::__private::Contract {
                kernel: #kernel, domain: #domain, block: #block, max_threads: #max_threads,
                shared_bytes: #shared_bytes, is_narrow: #is_narrow,
            }
            .check(#config)
        }
    }

    /// Statements that return an error unless the arguments meet each item of `requires`.
    pub fn requirements(&self, kernel: &str, parameters: &[Parameter]) -> Result<TokenStream> {
        self.requires.iter().map(|item| relation(kernel, item, parameters)).collect()
    }
}

/// The items of `(a, b)`, or the one item of `(a)`.
fn items(list: Expr) -> Vec<Expr> {
    match list {
        Expr::Tuple(tuple) => tuple.elems.into_iter().collect(),
        Expr::Paren(inner) => vec![*inner.expr],
        item => vec![item],
    }
}

fn relation(kernel: &str, item: &Expr, parameters: &[Parameter]) -> Result<TokenStream> {
    use BinOp::{Eq, Ge, Gt, Le, Lt, Ne};
    let comparison = match item {
        Expr::Binary(binary)
            if matches!(binary.op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_)) =>
        {
            binary
        }
        _ => return Err(Error::new(item.span(), "each item of `requires` is one comparison")),
    };
    let (left, right) = (term(&comparison.left, parameters)?, term(&comparison.right, parameters)?);
    let op = &comparison.op;
    let text = item.to_token_stream().to_string().replace(" . ", ".").replace(" ()", "()");
    Ok(quote! {
        ::cuda_device::__private::Relation {
            kernel: #kernel, text: #text, holds: |left, right| left #op right,
        }
        .check(#left, #right)?;
    })
}

fn term(expression: &Expr, parameters: &[Parameter]) -> Result<TokenStream> {
    let unknown = || {
        let allowed = "expected `buffer.len()`, a scalar parameter, a constant, `+`, `-` or `*`";
        Error::new_spanned(expression, allowed)
    };
    let value = match expression {
        Expr::Paren(inner) => return term(&inner.expr, parameters),
        Expr::Group(inner) => return term(&inner.expr, parameters),
        Expr::Binary(binary)
            if matches!(binary.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_)) =>
        {
            let (left, right) = (term(&binary.left, parameters)?, term(&binary.right, parameters)?);
            let op = &binary.op;
            return Ok(quote!((#left #op #right)));
        }
        Expr::MethodCall(call) if call.method == "len" && call.args.is_empty() => {
            let Expr::Path(receiver) = &*call.receiver else { return Err(unknown()) };
            let is_it =
                |buffer: &&Parameter| buffer.is_buffer() && receiver.path.is_ident(&buffer.name);
            parameters.iter().find(is_it).ok_or_else(unknown)?.len().into_token_stream()
        }
        Expr::Lit(literal) => quote!(#literal as u64),
        Expr::Path(name) => name.to_token_stream(),
        _ => return Err(unknown()),
    };
    Ok(quote!(::cuda_device::__private::Term::new(#value)))
}
