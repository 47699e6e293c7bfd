//! Finds things in JSON that the scanner has checked and made compact, without building a tree.

use std::borrow::Cow;

use super::special::{Specials, is_plain};

/// One valid, compact JSON value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Json<'a> {
    pub(crate) text: &'a str,
    /// The keys of an object, if the scanner noted them; otherwise empty.
    pub(super) keys: &'a [Key],
}

/// Where a key stands, without its quotes.
pub(super) type Key = std::ops::Range<usize>;

impl<'a> Json<'a> {
    /// `text` must be valid and compact: a part of a scanned value, or built from such parts.
    pub(crate) fn trusted(text: &'a str) -> Self {
        Self { text, keys: &[] }
    }

    /// As [`Self::trusted`], for a buffer that was filled from such parts.
    pub(crate) fn built(bytes: &'a [u8]) -> Self {
        Self::trusted(simdutf8::basic::from_utf8(bytes).expect("joined from UTF-8 and ASCII"))
    }

    pub(crate) fn is_object(self) -> bool {
        self.text.starts_with('{')
    }

    pub(crate) fn is_array(self) -> bool {
        self.text.starts_with('[')
    }

    /// The text of a string.
    pub(crate) fn as_str(self) -> Option<Cow<'a, str>> {
        Some(unescape(self.text.strip_prefix('"')?.strip_suffix('"')?))
    }

    /// An object's member. Of a repeated key the last counts, as in Go and JavaScript.
    pub(crate) fn get(self, name: &str) -> Option<Self> {
        if self.keys.is_empty() {
            return self.members().filter(|(key, _)| key_is(key, name)).last().map(|(_, v)| v);
        }
        let bytes = self.text.as_bytes();
        let index = self.keys.iter().rposition(|key| {
            key.len() == name.len() && bytes[key.clone()].iter().eq(name.as_bytes())
        })?;
        let end = self.keys.get(index + 1).map_or(self.text.len() - 1, |next| next.start - 2);
        Some(Self::trusted(&self.text[self.keys[index].end + 2..end]))
    }

    /// An object's keys, still escaped, with their values. Nothing for any other value.
    pub(crate) fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut parts = self.parts(self.is_object());
        std::iter::from_fn(move || {
            let key = parts.next()?.text;
            Some((&key[1..key.len() - 1], parts.next()?))
        })
    }

    /// An array's elements. Nothing for any other value.
    pub(crate) fn elements(self) -> impl Iterator<Item = Self> {
        self.parts(self.is_array())
    }

    /// The values between the brackets, keys among them.
    fn parts(self, wanted: bool) -> impl Iterator<Item = Self> {
        let mut at = if wanted { 1 } else { self.text.len() };
        let mut specials = Specials::new(self.text.as_bytes());
        std::iter::from_fn(move || {
            if at + 1 >= self.text.len() {
                return None;
            }
            let (start, end) = (at, value_end(self.text.as_bytes(), &mut specials, at));
            at = end + 1;
            Some(Self::trusted(&self.text[start..end]))
        })
    }
}

/// Whether `key`, as [`Json::members`] gives it, spells `name`.
pub(crate) fn key_is(key: &str, name: &str) -> bool {
    // Most keys differ at once, and need no search for escapes.
    let first = key.bytes().next();
    (first == name.bytes().next() || first == Some(b'\\')) && unescape(key) == name
}

#[inline]
fn value_end(bytes: &[u8], specials: &mut Specials<'_>, mut at: usize) -> usize {
    if bytes[at] == b'"' {
        return string_end(bytes, specials, at);
    }
    let mut depth = 0_usize;
    loop {
        match bytes[at] {
            b'"' => at = string_end(bytes, specials, at) - 1,
            b'{' | b'[' => depth += 1,
            b',' | b'}' | b']' if depth == 0 => return at,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// The index after the string that opens at `quote`.
#[inline(always)]
pub(super) fn string_end(bytes: &[u8], specials: &mut Specials<'_>, quote: usize) -> usize {
    let mut at = specials.next(quote + 1);
    while bytes[at] == b'\\' {
        at = specials.next(at + 2);
    }
    at + 1
}

/// The text that the inside of a valid string stands for. Half a surrogate pair becomes U+FFFD.
#[inline]
pub(crate) fn unescape(escaped: &str) -> Cow<'_, str> {
    match is_plain(escaped) {
        true => Cow::Borrowed(escaped),
        false => Cow::Owned(replace_escapes(escaped)),
    }
}

fn replace_escapes(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(backslash) = rest.find('\\') {
        text.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        let plain = match rest.as_bytes()[1] {
            b'u' => {
                let units = std::iter::from_fn(|| {
                    let (digits, after) = rest.strip_prefix("\\u")?.split_at(4);
                    rest = after;
                    u16::from_str_radix(digits, 16).ok()
                });
                text.extend(char::decode_utf16(units).map(|c| c.unwrap_or('\u{fffd}')));
                continue;
            }
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            other => char::from(other),
        };
        text.push(plain);
        rest = &rest[2..];
    }
    text + rest
}
