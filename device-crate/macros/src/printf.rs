//! The expansion of `gpu_printf!`: a format in braces becomes one of C's.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprLit, Lit, LitStr, Result, Token};

/// The driver's limit.
const MAX_ARGUMENTS: usize = 32;

pub fn expand(input: ParseStream) -> Result<TokenStream> {
    let template: LitStr = input.parse()?;
    let _: Option<Token![,]> = input.parse()?;
    let values = Punctuated::<Expr, Token![,]>::parse_terminated(input)?;
    let (format, letters) =
        translate(&template.value()).map_err(|message| Error::new(template.span(), message))?;
    if letters.len() != values.len() || values.len() > MAX_ARGUMENTS {
        let message = format!(
            "{} placeholders have {} arguments. There can be {MAX_ARGUMENTS} of each",
            letters.len(),
            values.len()
        );
        return Err(Error::new(template.span(), message));
    }
    let argument = |(i, (letter, value)): (usize, (char, &Expr))| {
        let name = Ident::new(&format!("argument_{i}"), Span::mixed_site());
        Ok(match (letter, value) {
            ('s', Expr::Lit(ExprLit { lit: Lit::Str(text), .. })) => {
                let text = with_zero(&text.value());
                quote!(#name: *const u8 = #text.as_ptr())
            }
            ('s', _) => return Err(Error::new_spanned(value, "`{:s}` takes a string literal")),
            ('d', _) => {
                quote!(#name: i64 = ::cuda_device::__private::Integer::widen(#value) as i64)
            }
            ('c', _) => quote!(#name: i32 = (#value) as i32),
            ('f' | 'e' | 'E' | 'g' | 'G', _) => quote!(#name: f64 = (#value) as f64),
            ('p', _) => quote!(#name: usize = (#value) as *const _ as *const u8 as usize),
            _ => quote!(#name: u64 = ::cuda_device::__private::Integer::widen(#value) as u64),
        })
    };
    let arguments =
        letters.into_iter().zip(&values).enumerate().map(argument).collect::<Result<Vec<_>>>()?;
    let format = with_zero(&format);
    let count = values.len() as i32;
    Ok(quote!(::cuda_device::__printf!(#format, #count #(, #arguments)*)))
}

fn with_zero(text: &str) -> Literal {
    Literal::byte_string(format!("{text}\0").as_bytes())
}

/// C's format, and the letter of each placeholder.
fn translate(mut rest: &str) -> std::result::Result<(String, Vec<char>), String> {
    let (mut format, mut letters) = (String::new(), Vec::new());
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            '{' | '}' if rest.starts_with(next) => {
                format.push(next);
                rest = &rest[1..];
            }
            '{' => {
                let (inside, after) = rest.split_once('}').ok_or("a `{` is not closed")?;
                let spec = if inside.is_empty() { Some("") } else { inside.strip_prefix(':') };
                let spec = spec.ok_or("a placeholder cannot name its argument")?;
                let sizes = spec.trim_end_matches(char::is_alphabetic);
                let letter = spec[sizes.len()..].chars().next().unwrap_or('d');
                let is_known = "duxXocpsfeEgG".contains(letter) && spec.len() <= sizes.len() + 1;
                if !is_known || !sizes.chars().all(|c| c.is_ascii_digit() || "+- #.".contains(c)) {
                    return Err(format!(
                        "`{{{inside}}}` is not flags, a width, a precision and one of `d u x X o c p s f e E g G`"
                    ));
                }
                format += &format!(
                    "%{sizes}{}{letter}",
                    if "duxXo".contains(letter) { "ll" } else { "" }
                );
                letters.push(letter);
                rest = after;
            }
            '}' => return Err("a `}` is not opened".into()),
            '%' => format.push_str("%%"),
            _ => format.push(next),
        }
    }
    Ok((format, letters))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_become_percents() {
        let (format, letters) = translate("{}% of {{{:08x}}} is {:.2f}").unwrap();
        assert_eq!((&*format, letters), ("%lld%% of {%08llx} is %.2f", vec!['d', 'x', 'f']));
        for bad in ["{", "}", "{x}", "{:n}", "{:?}", "{:ff}", "{:*d}"] {
            assert!(translate(bad).is_err(), "{bad}");
        }
    }
}
