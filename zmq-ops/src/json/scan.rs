//! Checks one JSON value and removes the white space between its tokens, in one pass that can
//! stop at the end of a buffer and go on when more has arrived.

use super::special::Specials;
use super::view::{Json, Key};

/// How deeply arrays and objects may be nested.
pub const MAX_DEPTH: usize = 512;

/// A number cut by the end of a buffer is scanned again from its start, so it needs a bound.
const MAX_NUMBER: usize = 64 << 10;

/// Why some text is not JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    /// The text has something else where this was due.
    #[error("expected {0}")]
    Expected(&'static str),
    /// The text ends before the value does.
    #[error("the value is cut short")]
    Cut,
    /// A string holds a line end or another control character.
    #[error("a string is not closed, or holds a control character")]
    Control,
    /// A backslash is followed by something that JSON does not define.
    #[error("a string holds an invalid escape")]
    Escape,
    /// A number is malformed, or longer than 65,536 characters.
    #[error("invalid number")]
    Number,
    /// A string holds bytes that are not UTF-8.
    #[error("the text is not UTF-8")]
    Utf8,
    /// Nesting goes beyond [`MAX_DEPTH`].
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Step {
    FirstKey,
    Key,
    InKey,
    Colon,
    FirstElement,
    #[default]
    Value,
    InString,
    AfterValue,
}

/// The scan of one value, with buffers that the next scan reuses.
#[derive(Debug, Default)]
pub(crate) struct Scanner {
    at: usize,
    step: Step,
    /// The bracket that each open container ends with.
    closers: Vec<u8>,
    /// The input before `copied`, less its white space. Compact input is never copied.
    compact: Vec<u8>,
    copied: usize,
    notes_keys: bool,
    keys: Vec<Key>,
    key_start: usize,
    /// Some key has an escape, so keys cannot be compared as they stand.
    escaped_key: bool,
}

impl Scanner {
    /// Also notes where an object's keys are, which makes [`Json::get`] quick.
    pub(crate) fn note_keys(&mut self) {
        self.notes_keys = true;
    }

    /// Scans `input`, which must be one value and nothing else but white space.
    pub(crate) fn whole<'a>(&'a mut self, input: &'a [u8]) -> Result<Json<'a>, JsonError> {
        let input = &input[skip_space(input, 0)..];
        let (json, end) = self.first(input)?;
        if skip_space(input, end) < input.len() {
            return Err(JsonError::Expected("nothing after the value"));
        }
        Ok(json)
    }

    /// Scans the value that `input` starts with, and says where it ends.
    #[inline]
    pub(crate) fn first<'a>(&'a mut self, input: &'a [u8]) -> Result<(Json<'a>, usize), JsonError> {
        self.reset();
        let end = self.advance(input, true)?;
        Ok((self.finish(&input[..end])?, end))
    }

    pub(crate) fn reset(&mut self) {
        (self.at, self.step, self.copied) = (0, Step::Value, 0);
        self.closers.clear();
        self.compact.clear();
        self.keys.clear();
        self.escaped_key = false;
    }

    /// Scans on to the end of the value. After [`JsonError::Cut`], call it again with the same
    /// input made longer. `last` says that nothing will follow, so that a number may end there.
    pub(crate) fn advance(&mut self, input: &[u8], last: bool) -> Result<usize, JsonError> {
        let (mut at, mut step) = (self.at, self.step);
        let mut closer = self.closers.last().copied().unwrap_or(0);
        let mut specials = Specials::new(input);

        macro_rules! token {
            () => {
                match input.get(at) {
                    Some(&byte) if byte > b' ' => byte,
                    _ => {
                        at = self.drop_space(input, at);
                        match input.get(at) {
                            Some(&byte) => byte,
                            None => break Err(JsonError::Cut),
                        }
                    }
                }
            };
        }
        macro_rules! attempt {
            ($result:expr) => {
                match $result {
                    Ok(value) => value,
                    Err(error) => break Err(error),
                }
            };
        }

        // The steps follow each other in the order of a member, so that most turns fall through.
        let outcome = loop {
            if matches!(step, Step::FirstKey | Step::Key) {
                match token!() {
                    b'"' => (at, step, self.key_start) = (at + 1, Step::InKey, at + 1),
                    b'}' if step == Step::FirstKey => step = Step::AfterValue,
                    b'}' => break Err(JsonError::Expected("a key after the last comma")),
                    other => break Err(unexpected(other, "a key in double quotes")),
                }
            }
            if step == Step::InKey {
                attempt!(string(input, &mut specials, &mut at, &mut self.escaped_key));
                if self.notes_keys && self.closers.len() == 1 {
                    let removed = self.copied - self.compact.len();
                    self.keys.push(self.key_start - removed..at - 1 - removed);
                }
                step = Step::Colon;
            }
            if step == Step::Colon {
                if token!() != b':' {
                    break Err(JsonError::Expected("`:` after a key"));
                }
                (at, step) = (at + 1, Step::Value);
            }
            if matches!(step, Step::FirstElement | Step::Value) {
                (at, step) = match token!() {
                    b'"' => (at + 1, Step::InString),
                    b'-' | b'0'..=b'9' => (attempt!(number(input, at, last)), Step::AfterValue),
                    open @ (b'{' | b'[') => {
                        if self.closers.len() == MAX_DEPTH {
                            break Err(JsonError::TooDeep);
                        }
                        closer = open + 2;
                        self.closers.push(closer);
                        (at + 1, if open == b'{' { Step::FirstKey } else { Step::FirstElement })
                    }
                    b't' => (attempt!(word(input, at, b"true")), Step::AfterValue),
                    b'f' => (attempt!(word(input, at, b"false")), Step::AfterValue),
                    b'n' => (attempt!(word(input, at, b"null")), Step::AfterValue),
                    b']' if step == Step::FirstElement => (at, Step::AfterValue),
                    b'N' | b'I' if closer != 0 => {
                        break Err(JsonError::Expected(
                            "a JSON value, which NaN and Infinity are not",
                        ));
                    }
                    other => break Err(unexpected(other, "a JSON value")),
                };
            }
            if step == Step::InString {
                attempt!(string(input, &mut specials, &mut at, &mut false));
                step = Step::AfterValue;
            }
            if step == Step::AfterValue {
                if closer == 0 {
                    break Ok(at);
                }
                match token!() {
                    b',' => step = if closer == b'}' { Step::Key } else { Step::Value },
                    byte if byte == closer => {
                        self.closers.pop();
                        closer = self.closers.last().copied().unwrap_or(0);
                    }
                    _ if closer == b'}' => break Err(JsonError::Expected("`,` or `}`")),
                    _ => break Err(JsonError::Expected("`,` or `]`")),
                }
                at += 1;
            }
        };
        (self.at, self.step) = (at, step);
        outcome
    }

    /// The compact form of `value`, which [`Self::advance`] has just reached the end of.
    #[inline]
    pub(crate) fn finish<'a>(&'a mut self, value: &'a [u8]) -> Result<Json<'a>, JsonError> {
        let mut bytes = value;
        if self.copied > 0 {
            self.compact.extend_from_slice(&value[self.copied..]);
            bytes = &self.compact;
        }
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| JsonError::Utf8)?;
        Ok(Json { text, keys: if self.escaped_key { &[] } else { &self.keys } })
    }

    #[inline(never)]
    fn drop_space(&mut self, input: &[u8], at: usize) -> usize {
        let end = skip_space(input, at);
        if end > at {
            self.compact.extend_from_slice(&input[self.copied..at]);
            self.copied = end;
        }
        end
    }
}

#[cold]
fn unexpected(byte: u8, expected: &'static str) -> JsonError {
    JsonError::Expected(match byte {
        b'/' | b'#' => "JSON, which has no comments",
        b'`' => "JSON, not a Markdown fence",
        0 => "JSON, not a zero byte; if this is UTF-16 without a byte-order mark, save it as UTF-8",
        _ => expected,
    })
}

pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

#[inline]
pub(crate) fn skip_space(input: &[u8], mut at: usize) -> usize {
    while input.get(at).is_some_and(|&byte| is_space(byte)) {
        at += 1;
    }
    at
}

/// Moves `at` past the closing quote or, if the string is cut, to where the scan can resume.
#[inline(always)]
fn string(
    input: &[u8],
    specials: &mut Specials<'_>,
    at: &mut usize,
    escaped: &mut bool,
) -> Result<(), JsonError> {
    loop {
        *at = specials.next(*at);
        match input.get(*at) {
            Some(b'"') => {
                *at += 1;
                return Ok(());
            }
            Some(b'\\') => {
                *at += escape_len(&input[*at + 1..])?;
                *escaped = true;
            }
            Some(_) => return Err(JsonError::Control),
            None => return Err(JsonError::Cut),
        }
    }
}

fn escape_len(after_backslash: &[u8]) -> Result<usize, JsonError> {
    match after_backslash {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(2),
        [b'u', digits @ ..] if digits.iter().take(4).all(u8::is_ascii_hexdigit) => {
            if digits.len() < 4 { Err(JsonError::Cut) } else { Ok(6) }
        }
        [] => Err(JsonError::Cut),
        _ => Err(JsonError::Escape),
    }
}

#[inline(always)]
fn number(input: &[u8], start: usize, last: bool) -> Result<usize, JsonError> {
    let digits = |mut at: usize| {
        while input.get(at).is_some_and(u8::is_ascii_digit) {
            at += 1;
        }
        at
    };
    let first = start + usize::from(input[start] == b'-');
    let mut at = digits(first);
    let mut valid = at == first + 1 || (at > first && input[first] != b'0');
    if input.get(at) == Some(&b'.') {
        let first = at + 1;
        at = digits(first);
        valid &= at > first;
    }
    if matches!(input.get(at), Some(b'e' | b'E')) {
        let first = at + 1 + usize::from(matches!(input.get(at + 1), Some(b'+' | b'-')));
        at = digits(first);
        valid &= at > first;
    }
    if at - start > MAX_NUMBER {
        Err(JsonError::Number)
    } else if at == input.len() && !last {
        Err(JsonError::Cut)
    } else if valid {
        Ok(at)
    } else {
        Err(JsonError::Number)
    }
}

#[inline(always)]
fn word(input: &[u8], at: usize, word: &[u8]) -> Result<usize, JsonError> {
    if input[at..].starts_with(word) {
        Ok(at + word.len())
    } else if word.starts_with(&input[at..]) {
        Err(JsonError::Cut)
    } else {
        Err(JsonError::Expected("a JSON value"))
    }
}
