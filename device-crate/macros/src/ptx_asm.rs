//! The expansion of `ptx_asm!`: CUDA's style of inline assembly becomes Rust's.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, LitStr, Result, Token, ext::IdentExt, parenthesized};

pub fn expand(input: ParseStream) -> Result<TokenStream> {
    let template: LitStr = input.parse()?;
    let (mut operands, mut outputs, mut inputs, mut options) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut texts = Vec::new();
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        let (kind, inside) = (Ident::parse_any(input)?, {
            let inside;
            parenthesized!(inside in input);
            inside
        });
        if kind == "options" {
            options.extend(Punctuated::<Ident, Token![,]>::parse_terminated(&inside)?);
            continue;
        }
        let constraint: LitStr = inside.parse()?;
        // Unless it is `register_only`, it may touch memory anyway.
        if kind == "clobber" && constraint.value() == "memory" {
            continue;
        }
        let (value, text): (Expr, _) = (input.parse()?, constraint.value());
        if kind == "in" && text == "C" {
            // Rust pastes only numbers into assembly. `warpwright-build` turns these back into the text.
            texts.push(operands.len());
            operands.push(quote!(const ::cuda_device::__private::text_as_number(#value)));
            inputs.push(value);
            continue;
        }
        let class = match text.trim_start_matches(['=', '+']) {
            "h" => "reg16",
            "r" | "f" => "reg32",
            "l" | "d" => "reg64",
            "n" if kind == "in" => "const",
            _ => {
                return Err(Error::new(
                    constraint.span(),
                    "expected `h`, `r`, `l`, `f`, `d`, or for an input `n` or `C`",
                ));
            }
        };
        let class = format_ident!("{class}");
        match (&*kind.to_string(), &text[..1]) {
            ("in", "n") => operands.push(quote!(const #value)),
            ("out", "=") | ("inout", "+") | ("in", "h" | "r" | "l" | "f" | "d") => {
                operands.push(quote!(#kind(#class) #value))
            }
            _ => {
                return Err(Error::new(
                    kind.span(),
                    r#"expected `out("=r")`, `inout("+r")` or `in("r")`"#,
                ));
            }
        }
        if kind != "in" {
            outputs.push(value.clone());
        }
        if kind != "out" {
            inputs.push(value);
        }
    }
    if let Some(unknown) =
        options.iter().find(|option| *option != "register_only" && *option != "may_diverge")
    {
        return Err(Error::new(unknown.span(), "expected `register_only` or `may_diverge`"));
    }
    let has = |name| options.iter().any(|option| option == name);
    // Rust refuses an operand that the text does not use, and `warpwright-build` looks for the word.
    let unused: String = (0..operands.len()).map(|i| format!(" {{{i}}}")).collect();
    let code = texts.iter().fold(translate(&template.value()), |code, i| {
        code.replace(&format!("{{{i}}}"), &format!("<warpwright.text {{{i}}}>"))
    });
    let text =
        format!("{code} /*{unused} {}*/", if has("may_diverge") { "" } else { "convergent " });
    let purity = (has("register_only") && !outputs.is_empty()).then(|| quote!(pure, nomem,));
    Ok(quote!(
        ::cuda_device::__asm!([#(#outputs),*] [#(#inputs),*] #text, #(#operands,)* options(#purity nostack))
    ))
}

fn translate(template: &str) -> String {
    let piece = |piece: &str| {
        let mut parts = piece.split('%');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| {
            match part.trim_start_matches(|c: char| c.is_ascii_digit()) {
                rest if rest.len() == part.len() => format!("{text}%{part}"),
                rest => format!("{text}{{{}}}{rest}", &part[..part.len() - rest.len()]),
            }
        })
    };
    template
        .replace('{', "{{")
        .replace('}', "}}")
        .split("%%")
        .map(piece)
        .collect::<Vec<_>>()
        .join("%")
}

#[cfg(test)]
mod tests {
    #[test]
    fn percents_become_braces() {
        assert_eq!(
            super::translate("{ mov.u32 %0, %%laneid; add %10, %1; }"),
            "{{ mov.u32 {0}, %laneid; add {10}, {1}; }}"
        );
    }
}
