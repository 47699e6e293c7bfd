//! The structured data of RFC 5424.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::split_while;
use crate::json::write;

/// An entry for each element's id, followed by one for each of its parameters.
pub(super) type Data<'a> = SmallVec<[Datum<'a>; 6]>;

pub(super) struct Datum<'a> {
    id: &'a str,
    /// Empty in the entry for the element itself.
    name: &'a str,
    value: &'a str,
}

/// Reads `-` or the elements that `text` starts with, and returns what follows.
pub(super) fn parse<'a>(mut text: &'a str, data: &mut Data<'a>) -> Option<&'a str> {
    while let Some(inside) = text.strip_prefix('[') {
        text = element(inside, data)?;
    }
    if data.is_empty() { text.strip_prefix('-') } else { Some(text) }
}

/// Reads `id name="value"…]`, and returns what follows.
fn element<'a>(text: &'a str, data: &mut Data<'a>) -> Option<&'a str> {
    let name = |text| {
        let split = split_while(text, |byte| !matches!(byte, b' ' | b'=' | b']' | b'"'));
        (!split.0.is_empty()).then_some(split)
    };
    let (id, mut rest) = name(text)?;
    data.push(Datum { id, name: "", value: "" });
    loop {
        rest = rest.trim_ascii_start();
        if let Some(after) = rest.strip_prefix(']') {
            return Some(after);
        }
        let (name, after) = name(rest)?;
        let mut escaped = false;
        let (value, after) = split_while(after.strip_prefix("=\"")?, |byte| {
            let inside = escaped || byte != b'"';
            escaped = !escaped && byte == b'\\';
            inside
        });
        data.push(Datum { id, name, value });
        rest = after.strip_prefix('"')?;
    }
}

/// A parameter that is repeated, as the RFC allows, becomes an array.
pub(super) fn write(out: &mut Vec<u8>, data: &mut [Datum<'_>]) {
    fn list<T>(
        out: &mut Vec<u8>,
        [open, close]: &[u8; 2],
        items: impl Iterator<Item = T>,
        each: impl Fn(&mut Vec<u8>, T),
    ) {
        out.push(*open);
        for (at, item) in items.enumerate() {
            out.extend((at > 0).then_some(b','));
            each(out, item);
        }
        out.push(*close);
    }
    let key = |out: &mut Vec<u8>, key: &str| {
        write::string(out, key);
        out.push(b':');
    };
    let value = |out: &mut Vec<u8>, datum: &Datum<'_>| write::string(out, &unescape(datum.value));
    gather(data, |datum| datum.id);
    list(out, b"{}", data.chunk_by_mut(|a, b| a.id == b.id), |out, element| {
        key(out, element[0].id);
        gather(element, |datum| datum.name);
        let parameters =
            element.chunk_by(|a, b| a.name == b.name).filter(|same| !same[0].name.is_empty());
        list(out, b"{}", parameters, |out, same| {
            key(out, same[0].name);
            match same {
                [only] => value(out, only),
                _ => list(out, b"[]", same.iter(), value),
            }
        });
    });
}

/// Moves entries with equal keys together, and otherwise keeps the order unless there are so many
/// that this would be slow.
fn gather<'a>(data: &mut [Datum<'a>], key: impl Fn(&Datum<'a>) -> &'a str) {
    if data.len() > 256 {
        return data.sort_by_key(key);
    }
    for at in 1..data.len() {
        if let Some(same) = data[..at].iter().rposition(|earlier| key(earlier) == key(&data[at])) {
            data[same + 1..=at].rotate_right(1);
        }
    }
}

/// A backslash escapes only `"`, `\` and `]`.
fn unescape(value: &str) -> Cow<'_, str> {
    if !value.contains('\\') {
        return value.into();
    }
    let mut chars = value.chars().peekable();
    let next = || match chars.next()? {
        '\\' => chars.next_if(|c| matches!(c, '"' | '\\' | ']')).or(Some('\\')),
        other => Some(other),
    };
    std::iter::from_fn(next).collect()
}
