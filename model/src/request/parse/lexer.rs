//! The tokens of Lucene's classic query syntax.

use crate::json::{Result, invalid, unsupported};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    And,
    Or,
    Not,
    Plus,
    Minus,
    Open,
    Close,
    Colon,
    Boost(f64),
    /// Texts keep their backslashes.
    Word(&'a str),
    /// A word with `*` or `?`.
    Pattern(&'a str),
    Quoted(&'a str),
    /// Each end, with `None` for `*`, and whether it is included.
    Range([(Option<&'a str>, bool); 2]),
}

const SPACES: &str = " \t\n\r\u{3000}";
const WORD_ENDS: &str = "!():^[]\"{}~/";

pub(super) fn tokens(mut rest: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        rest = skip_spaces(rest);
        let Some(first) = rest.chars().next() else {
            return Ok(tokens);
        };
        let after = &rest[first.len_utf8()..];
        let token;
        (token, rest) = match first {
            '+' | '-' | '!' if after.starts_with(is_space) => (Token::Word(&rest[..1]), after),
            '+' => (Token::Plus, after),
            '-' => (Token::Minus, after),
            '!' => (Token::Not, after),
            '(' => (Token::Open, after),
            ')' => (Token::Close, after),
            ':' => (Token::Colon, after),
            '^' => boost(after)?,
            '"' => quoted(after).map(|(text, rest)| (Token::Quoted(text), rest))?,
            '[' | '{' => range(after, first == '[')?,
            '~' => return Err(unsupported!("fuzzy and proximity searches (`~`)")),
            '/' if after.contains('/') => {
                return Err(unsupported!("regular expressions: write `\\/` for a slash"));
            }
            ']' | '}' | '/' => return Err(invalid!("stray `{first}` in the query string")),
            _ => word(rest)?,
        };
        tokens.push(token);
    }
}

pub(super) fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    let next = || chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) });
    std::iter::from_fn(next).collect()
}

fn is_space(c: char) -> bool {
    SPACES.contains(c)
}

fn skip_spaces(text: &str) -> &str {
    text.trim_start_matches(is_space)
}

/// Splits before the first character that `ends` accepts and no backslash protects.
fn split_unescaped(text: &str, ends: impl Fn(char) -> bool) -> Result<(&str, &str)> {
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some((_, 'u')) => return Err(unsupported!("`\\u` in a query string")),
                Some(_) => {}
                None => return Err(invalid!("the query string ends with a backslash")),
            },
            _ if ends(c) => return Ok(text.split_at(at)),
            _ => {}
        }
    }
    Ok((text, ""))
}

fn word(text: &str) -> Result<(Token<'_>, &str)> {
    let (word, rest) = split_unescaped(text, |c| is_space(c) || WORD_ENDS.contains(c))?;
    let token = match word {
        "AND" | "&&" => Token::And,
        "OR" | "||" => Token::Or,
        "NOT" => Token::Not,
        _ if split_unescaped(word, |c| c == '*' || c == '?')?.1.is_empty() => Token::Word(word),
        _ => Token::Pattern(word),
    };
    Ok((token, rest))
}

fn quoted(text: &str) -> Result<(&str, &str)> {
    let (inside, rest) = split_unescaped(text, |c| c == '"')?;
    let rest = rest.strip_prefix('"');
    Ok((inside, rest.ok_or_else(|| invalid!("a quote in the query string is not closed"))?))
}

fn boost(text: &str) -> Result<(Token<'_>, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, rest) = text.split_at(end.unwrap_or(text.len()));
    let factor = number.parse().map_err(|_| invalid!("`^` needs a number after it"))?;
    Ok((Token::Boost(factor), rest))
}

fn range(text: &str, lower_included: bool) -> Result<(Token<'_>, &str)> {
    let malformed = || invalid!("a range in a query string is written `[LOW TO HIGH]`");
    let end = |text| match skip_spaces(text).strip_prefix('"') {
        Some(inside) => quoted(inside).map(|(text, rest)| (Some(text), rest)),
        None => {
            match split_unescaped(skip_spaces(text), |c| is_space(c) || c == ']' || c == '}')? {
                ("", _) => Err(malformed()),
                (text, rest) => Ok((Some(text).filter(|text| *text != "*"), rest)),
            }
        }
    };
    let (lower, rest) = end(text)?;
    let (Some("TO"), rest) = end(rest)? else {
        return Err(malformed());
    };
    let (upper, rest) = end(rest)?;
    let rest = skip_spaces(rest);
    let token = Token::Range([(lower, lower_included), (upper, rest.starts_with(']'))]);
    Ok((token, rest.strip_prefix([']', '}']).ok_or_else(malformed)?))
}
