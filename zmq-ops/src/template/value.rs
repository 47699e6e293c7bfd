//! The values that a template works with. Arrays and objects stay JSON text.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::Display;

use crate::json::{Json, write};

#[derive(Debug, Clone)]
pub(super) enum Value<'a> {
    /// The event has no field of this name.
    Missing(Cow<'a, str>),
    Null,
    Bool(bool),
    /// As it was written, so that it prints as it came. A computed float that is whole ends in a
    /// point, which is not printed, so that a later `div` does not take it for an integer.
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    /// An array or an object.
    Nested(Json<'a>),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Number {
    Int(i128),
    Float(f64),
}

impl<'a> From<Json<'a>> for Value<'a> {
    #[inline(always)]
    fn from(json: Json<'a>) -> Self {
        match json.text.as_bytes()[0] {
            b'{' | b'[' => Self::Nested(json),
            b'n' => Self::Null,
            b't' => Self::Bool(true),
            b'f' => Self::Bool(false),
            _ => json.as_str().map_or(Self::Number(json.text.into()), Self::Text),
        }
    }
}

impl<'a> Value<'a> {
    pub(super) fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    pub(super) fn number(number: impl Display) -> Self {
        Self::Number(number.to_string().into())
    }

    pub(super) fn float(number: f64) -> Self {
        Self::number(format_args!("{number}{}", if number.fract() == 0.0 { "." } else { "" }))
    }

    /// The same value without a copy of its text.
    #[inline(always)]
    pub(super) fn lend(&self) -> Value<'_> {
        match self {
            Self::Number(text) => Value::Number(Cow::Borrowed(text)),
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    #[inline(always)]
    pub(super) fn field(&self, name: Cow<'a, str>) -> Self {
        match self {
            Self::Nested(json) => json.get(&name).map_or(Self::Missing(name), Self::from),
            Self::Missing(_) => self.clone(),
            _ => Self::Missing(name),
        }
    }

    /// Go's truth: anything but nothing, `false`, zero and what is empty.
    pub(super) fn is_true(&self) -> bool {
        match self {
            Self::Missing(_) | Self::Null => false,
            Self::Bool(value) => *value,
            Self::Number(text) => Number::parse(text).is_some_and(|n| n.to_f64() != 0.0),
            Self::Text(text) => !text.is_empty(),
            Self::Nested(json) => json.text.len() > 2,
        }
    }

    pub(super) fn printed(&self) -> &str {
        match self {
            Self::Missing(_) => "<no value>",
            Self::Null => "null",
            Self::Bool(true) => "true",
            Self::Bool(false) => "false",
            Self::Number(text) => text.strip_suffix('.').unwrap_or(text),
            Self::Text(text) => text,
            Self::Nested(json) => json.text,
        }
    }

    pub(super) fn write_json(&self, out: &mut Vec<u8>) {
        self.warn_if_missing();
        match self {
            Self::Missing(_) => out.extend_from_slice(b"null"),
            Self::Text(text) => write::string(out, text),
            other => out.extend_from_slice(other.printed().as_bytes()),
        }
    }

    pub(super) fn to_json(&self) -> String {
        let mut json = Vec::with_capacity(self.printed().len() + 2);
        self.write_json(&mut json);
        String::from_utf8(json).expect("escaping swaps ASCII for ASCII")
    }

    /// A number, or a string that spells one.
    pub(super) fn to_number(&self) -> Result<Number, String> {
        match self {
            Self::Number(text) | Self::Text(text) => Number::parse(text),
            _ => None,
        }
        .ok_or_else(|| format!("{} is not a number", self.describe()))
    }

    pub(super) fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Missing(_) | Self::Null, Self::Missing(_) | Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Nested(a), Self::Nested(b)) => a.text == b.text,
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }

    pub(super) fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Number(a), Self::Number(b)) => match (Number::parse(a)?, Number::parse(b)?) {
                (Number::Int(a), Number::Int(b)) => Some(a.cmp(&b)),
                (a, b) => a.to_f64().partial_cmp(&b.to_f64()),
            },
            _ => None,
        }
    }

    /// Names it in an error, without repeating the event's text.
    pub(super) fn describe(&self) -> Cow<'static, str> {
        match self {
            Self::Missing(name) => format!("the missing field {name:?}").into(),
            Self::Null => "null".into(),
            Self::Bool(_) => "a boolean".into(),
            Self::Number(_) => "a number".into(),
            Self::Text(_) => "a string".into(),
            Self::Nested(json) if json.is_array() => "an array".into(),
            Self::Nested(_) => "an object".into(),
        }
    }

    /// Warns if this is a missing field, on its way into the result.
    #[inline]
    pub(super) fn warn_if_missing(&self) {
        if let Self::Missing(name) = self {
            tracing::warn!("an event has no field {name:?}, which a template prints");
        }
    }
}

impl Number {
    fn parse(text: &str) -> Option<Self> {
        text.parse().map(Self::Int).or_else(|_| text.parse().map(Self::Float)).ok()
    }

    pub(super) fn to_f64(self) -> f64 {
        match self {
            Self::Int(n) => n as f64,
            Self::Float(n) => n,
        }
    }
}
