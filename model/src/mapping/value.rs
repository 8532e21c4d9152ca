//! Converts a written value to a field's type.

use serde_json::Value;

use crate::json::{finite, literal};
use crate::limits::MAX_TERM_BYTES;
use crate::{Field, FieldKind, Scalar};

/// The text of a JSON value that is not `null`, an array or an object.
#[derive(Clone, Copy)]
pub(crate) enum Literal<'a> {
    Quoted(&'a str),
    /// A number or a boolean.
    Bare(&'a str),
}

impl Field {
    /// What a document's value is indexed as, if anything. `None` is JSON's `null`.
    pub(crate) fn indexed_value(&self, literal: Option<Literal>) -> Result<Option<Scalar>, String> {
        use FieldKind::{Double, Float, Integer, Keyword, Long, UnsignedLong, Unsupported};
        let literal = match (literal, self.kind) {
            (_, Unsupported) => return Ok(None),
            (None, _) => return Ok(self.null_value.clone()),
            (Some(Literal::Quoted("")), Long | Integer | UnsignedLong | Double | Float)
                if self.coerce =>
            {
                return Ok(self.null_value.clone());
            }
            (Some(literal), _) => literal,
        };
        let (Literal::Quoted(text) | Literal::Bare(text)) = literal;
        if self.kind == Keyword {
            if self.ignores(text) {
                return Ok(None);
            }
            if text.len() > MAX_TERM_BYTES {
                return Err(format!(
                    "a keyword has at most {MAX_TERM_BYTES} bytes: set `ignore_above`"
                ));
            }
        }
        match self.convert(literal) {
            None if !self.ignore_malformed => Err(self.misfit(text)),
            value => Ok(value),
        }
    }

    pub(super) fn ignores(&self, keyword: &str) -> bool {
        let above = |most| keyword.len() > most && keyword.encode_utf16().count() > most;
        self.ignore_above.is_some_and(above)
    }

    /// Whether a document may give the field an object, which we then pass over.
    pub(crate) fn holds_objects(&self) -> bool {
        self.kind == FieldKind::Unsupported
    }

    /// A value in a mapping or a request, read as a document's is.
    pub(crate) fn convert_json(&self, value: &Value) -> Result<Scalar, String> {
        let converted = match value {
            Value::String(text) => self.convert(Literal::Quoted(text)),
            _ => literal(value).and_then(|text| self.convert(Literal::Bare(&text))),
        };
        converted.ok_or_else(|| self.misfit(&literal(value).unwrap_or(value.to_string().into())))
    }

    pub(crate) fn misfit(&self, text: &str) -> String {
        let shown: String = text.chars().take(80).collect();
        match self.kind {
            FieldKind::Date => {
                format!("`{shown}` is not a date in format `{}`", self.date_format.as_str())
            }
            _ => format!("`{shown}` is not a valid {}", self.type_name),
        }
    }

    fn convert(&self, literal: Literal) -> Option<Scalar> {
        let (Literal::Quoted(text) | Literal::Bare(text)) = literal;
        let quoted = matches!(literal, Literal::Quoted(_));
        match self.kind {
            FieldKind::Keyword | FieldKind::Text | FieldKind::MatchOnlyText => {
                Some(Scalar::Text(text.to_owned()))
            }
            FieldKind::Date => Some(Scalar::Int(self.date_format.parse(text)?.into())),
            FieldKind::Ip => Scalar::parse_ip(text),
            FieldKind::Boolean => match text {
                "true" => Some(Scalar::Int(1)),
                "false" | "" => Some(Scalar::Int(0)),
                _ => None,
            },
            FieldKind::Vector { .. } | FieldKind::Unsupported => None,
            _ if quoted && !self.coerce => None,
            // Java reads it as the integer 0.
            _ if !quoted && text == "-0" => self.convert(Literal::Bare("0")),
            FieldKind::Double => finite(text).map(Scalar::Float),
            FieldKind::Float => {
                let number: f32 = text.trim().parse().ok()?;
                number.is_finite().then_some(Scalar::Float(number.into()))
            }
            FieldKind::Long | FieldKind::Integer | FieldKind::UnsignedLong => {
                let number = match text.parse::<i64>() {
                    Ok(number) => number.into(),
                    Err(_) => self.truncate(text, quoted)?,
                };
                self.integers.contains(&number).then_some(Scalar::Int(number))
            }
        }
    }

    /// A string keeps all its digits, whereas a number with a fraction goes through a double.
    fn truncate(&self, text: &str, quoted: bool) -> Option<i128> {
        let number = finite(text).filter(|number| self.coerce || number.fract() == 0.0)?;
        let whole = match text.split_once('.') {
            Some((whole, _)) if quoted && !text.contains(['e', 'E']) => whole,
            _ => text,
        };
        Some(whole.parse().unwrap_or(number as i128))
    }
}
