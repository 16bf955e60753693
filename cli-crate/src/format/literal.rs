//! A parser of the Python literal that is the header of a .npy file.
//!
//! It is recursive descent that never backtracks, so its time is linear in the text, and
//! [`MAX_DEPTH`] bounds its stack. It takes every spelling that Python has for strings and integers, and
//! Python 2's `L` after an integer, since programs other than NumPy write headers too.

use anyhow::{Context, Result, bail, ensure};

/// The most brackets that may be open at once, which is Python's own limit.
const MAX_DEPTH: usize = 200;

#[derive(Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    Integer(i128),
    Text(String),
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    Dictionary(Vec<(Literal, Literal)>),
    /// `None`, a float or bytes. Only the title of a structured array's field can be one of these.
    Other,
}

/// Parses `text`, which must be one literal.
pub fn parse(text: &str) -> Result<Literal> {
    let mut parser = Parser { rest: text, depth: 0 };
    let literal = parser.literal()?;
    parser.skip_blanks();
    ensure!(parser.rest.is_empty(), "text follows its end");
    Ok(literal)
}

struct Parser<'a> {
    rest: &'a str,
    /// The number of brackets that are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    fn literal(&mut self) -> Result<Literal> {
        let sign = if self.eat("-") { Some(-1) } else { self.eat("+").then_some(1) };
        match (sign, self.unsigned_literal()?) {
            (Some(sign), Literal::Integer(value)) => Ok(Literal::Integer(sign * value)),
            (None, literal) | (_, literal @ Literal::Other) => Ok(literal),
            _ => bail!("a sign has no number after it"),
        }
    }

    fn unsigned_literal(&mut self) -> Result<Literal> {
        if self.eat("(") {
            // With no comma, parentheses only group.
            let (mut items, has_comma) = self.items(")", Self::literal)?;
            Ok(if items.len() == 1 && !has_comma { items.remove(0) } else { Literal::Tuple(items) })
        } else if self.eat("[") {
            Ok(Literal::List(self.items("]", Self::literal)?.0))
        } else if self.eat("{") {
            Ok(Literal::Dictionary(self.items("}", Self::key_and_value)?.0))
        } else if self.string_prefix().is_some() {
            self.strings()
        } else {
            self.word()
        }
    }

    /// The items up to the `closing` bracket, and whether there was a comma among them.
    fn items<T>(
        &mut self,
        closing: &str,
        item: fn(&mut Self) -> Result<T>,
    ) -> Result<(Vec<T>, bool)> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, "its brackets nest more than {MAX_DEPTH} deep");
        let (mut items, mut has_comma) = (Vec::new(), false);
        while !self.eat(closing) {
            items.push(item(self)?);
            if !self.eat(",") {
                ensure!(self.eat(closing), "a `,` or a `{closing}` is missing");
                break;
            }
            has_comma = true;
        }
        self.depth -= 1;
        Ok((items, has_comma))
    }

    fn key_and_value(&mut self) -> Result<(Literal, Literal)> {
        let key = self.literal()?;
        ensure!(self.eat(":"), "a `:` is missing");
        Ok((key, self.literal()?))
    }

    /// A number, `True`, `False` or `None`.
    fn word(&mut self) -> Result<Literal> {
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
        let has_suffix = word.ends_with('L');
        Ok(match (word, integer(word.strip_suffix('L').unwrap_or(word))) {
            ("True", _) => Literal::Bool(true),
            ("False", _) => Literal::Bool(false),
            ("None", _) => Literal::Other,
            (_, Some(value)) => {
                // NumPy also drops an `L` that stands apart from its number.
                if !has_suffix {
                    self.eat("L");
                }
                Literal::Integer(value)
            }
            _ if word.parse::<f64>().is_ok() => Literal::Other,
            // A float such as `1e-05` goes on after the sign of its exponent.
            _ if word.ends_with(['e', 'E']) && (self.eat_here("-") || self.eat_here("+")) => {
                self.take_while(|c| c.is_ascii_digit());
                Literal::Other
            }
            _ => bail!("a value is missing, or is not a Python literal"),
        })
    }

    /// The letters before the opening quote, if a string comes next.
    fn string_prefix(&mut self) -> Option<&'a str> {
        self.skip_blanks();
        let len = self.rest.bytes().take(2).take_while(|letter| b"bBrRuU".contains(letter)).count();
        self.rest[len..].starts_with(['\'', '"']).then(|| &self.rest[..len])
    }

    /// Strings that stand side by side, which Python joins.
    fn strings(&mut self) -> Result<Literal> {
        let (mut text, mut is_bytes) = (String::new(), false);
        while let Some(prefix) = self.string_prefix() {
            self.rest = &self.rest[prefix.len()..];
            is_bytes |= prefix.contains(['b', 'B']);
            let is_raw = prefix.contains(['r', 'R']);
            let is_triple = self.rest.starts_with("'''") || self.rest.starts_with("\"\"\"");
            let quote;
            (quote, self.rest) = self.rest.split_at(if is_triple { 3 } else { 1 });
            while !self.eat_here(quote) {
                match self.next_in_string()? {
                    '\\' if is_raw => text.extend(['\\', self.next_in_string()?]),
                    '\\' => self.escape(&mut text)?,
                    '\n' if !is_triple => bail!("a string has no end"),
                    other => text.push(other),
                }
            }
        }
        Ok(if is_bytes { Literal::Other } else { Literal::Text(text) })
    }

    /// Appends to `text` what the escape after a backslash stands for.
    fn escape(&mut self, text: &mut String) -> Result<()> {
        let octal_len = self.rest.chars().take(3).take_while(|c| c.is_digit(8)).count();
        if octal_len > 0 {
            text.push(self.code_point(octal_len, 8)?);
            return Ok(());
        }
        match self.next_in_string()? {
            'x' => text.push(self.code_point(2, 16)?),
            'u' => text.push(self.code_point(4, 16)?),
            'U' => text.push(self.code_point(8, 16)?),
            // A backslash at the end of a line joins it to the next.
            '\n' => {}
            '\r' => _ = self.eat_here("\n"),
            quoted @ ('\\' | '\'' | '"') => text.push(quoted),
            // No key or type has a control character, so `\n` and its like can stay as they are.
            other => text.extend(['\\', other]),
        }
        Ok(())
    }

    /// The character whose number is the next `len` digits.
    fn code_point(&mut self, len: usize, radix: u32) -> Result<char> {
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(len).context("an escape is cut short")?;
        let number =
            u32::from_str_radix(digits, radix).ok().context("an escape has a bad digit")?;
        Ok(char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn next_in_string(&mut self) -> Result<char> {
        let next = self.rest.chars().next().context("a string has no end")?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    /// Passes over `token`, if it comes next but for blanks.
    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.eat_here(token)
    }

    fn eat_here(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Passes over white space, comments, and the backslashes that join lines.
    fn skip_blanks(&mut self) {
        loop {
            self.take_while(|c| c.is_ascii_whitespace());
            if self.eat_here("#") {
                self.take_while(|c| c != '\n' && c != '\r');
            } else if !self.eat_here("\\\n") && !self.eat_here("\\\r") {
                return;
            }
        }
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        taken
    }
}

/// The value of `word`, if it is an integer. One too large for an `i128` gives the greatest.
fn integer(word: &str) -> Option<i128> {
    let digits = word.to_ascii_lowercase().replace('_', "");
    let (radix, digits) = match digits.split_at_checked(2) {
        _ if word.starts_with('_') => return None,
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        // Python 2 reads `010` as 8, and Python 3 refuses it.
        _ if digits.starts_with('0') && digits.bytes().any(|digit| digit != b'0') => return None,
        _ => (10, &digits[..]),
    };
    let is_integer = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    is_integer.then(|| i128::from_str_radix(digits, radix).unwrap_or(i128::MAX))
}
