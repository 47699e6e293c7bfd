//! Finds the JSON values in a stream, and the next good one after a bad one.

use super::{Content, Fault, Item, Record};
use crate::MAX_RECORD;
use crate::json::{BOM, JsonError, Scanner, is_space};

/// How far to look along a line to tell a value from stray text.
const LOOKAHEAD: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Values {
    pub(super) scanner: Scanner,
    phase: Phase,
    place: Place,
    position: Position,
}

#[derive(Debug, Default)]
enum Phase {
    #[default]
    Between,
    InValue,
    Skipping(Skip),
}

/// Where we are with respect to a top-level array.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum Place {
    #[default]
    Outside,
    Opened,
    AfterComma,
    AfterElement,
    /// After a fault in an array, when only what comes next can tell whether the array goes on.
    Unsure,
}

impl Values {
    /// Returns how much of `input` is done with. The rest must come again, with more after it.
    pub(super) fn split(
        &mut self,
        input: &[u8],
        last: bool,
        each: &mut impl FnMut(Item<'_>),
    ) -> usize {
        let mut start = 0;
        while start < input.len() {
            let rest = &input[start..];
            let used = match &mut self.phase {
                Phase::Between => self.between(rest, last, each),
                Phase::InValue => self.value(rest, last, each),
                Phase::Skipping(skip) => {
                    let used = skip.run(rest, &mut self.position);
                    if used < rest.len() {
                        self.end_skip(each);
                    }
                    Some(used)
                }
            };
            match used {
                Some(used) => start += used,
                None => return start,
            }
        }
        if last {
            self.end_skip(each);
            if !matches!(std::mem::take(&mut self.place), Place::Outside | Place::Unsure) {
                each(self.bad(JsonError::Expected("`]` before the end of the input").into()));
            }
        }
        start
    }

    /// Takes one step through what stands between values. `None` asks for more input.
    #[inline]
    fn between(
        &mut self,
        rest: &[u8],
        last: bool,
        each: &mut impl FnMut(Item<'_>),
    ) -> Option<usize> {
        use Place::*;
        let byte = rest[0];
        self.place = match (byte, self.place) {
            (_, place) if is_space(byte) => place,
            // Files that each start with a mark get joined with `cat`.
            (0xEF, _) if rest.starts_with(BOM) => return Some(BOM.len()),
            (0xEF, _) if BOM.starts_with(rest) && !last => return None,
            (b'[', Outside) => match is_label(rest) {
                None if rest.len() < LOOKAHEAD && !last => return None,
                Some(true) => {
                    return self.refuse(JsonError::Expected("nothing after the `]`").into(), each);
                }
                _ => Opened,
            },
            (b'[', Unsure) if self.position.indent == 0 => Opened,
            (b',', AfterElement | Unsure) => AfterComma,
            (b']', Opened | AfterElement | Unsure) => Outside,
            (b'{' | b'[', AfterElement) => {
                each(self.bad(JsonError::Expected("`,` or `]` before this value").into()));
                self.place = Unsure;
                return Some(0);
            }
            (_, AfterElement) => {
                return self.refuse(JsonError::Expected("`,` or `]`").into(), each);
            }
            _ => {
                self.scanner.reset();
                self.phase = Phase::InValue;
                return Some(0);
            }
        };
        self.position.pass(byte);
        Some(1)
    }

    #[inline]
    fn value(&mut self, rest: &[u8], last: bool, each: &mut impl FnMut(Item<'_>)) -> Option<usize> {
        let scanned = self.scanner.advance(rest, last).and_then(|end| match rest[0] {
            b'{' | b'[' => Ok(end),
            _ => self.stands_alone(&rest[end..], last).map(|()| end),
        });
        let end = match scanned {
            Ok(end) if end <= MAX_RECORD => end,
            Err(JsonError::Cut) if rest.len() <= MAX_RECORD && !last => return None,
            Ok(_) | Err(JsonError::Cut) if rest.len() > MAX_RECORD => {
                return self.refuse(Fault::TooLong, each);
            }
            other => return self.refuse(other.err().unwrap_or(JsonError::Cut).into(), each),
        };
        let json = match self.scanner.finish(&rest[..end]) {
            Ok(json) => json,
            Err(error) => return self.refuse(error.into(), each),
        };
        each(Item::Record(Record { line: self.position.line(), content: Content::Json(json) }));
        if json.text.len() < end {
            self.position.pass_lines_in(&rest[..end]);
        }
        self.position.pass(rest[end - 1]);
        self.phase = Phase::Between;
        if matches!(self.place, Place::Opened | Place::AfterComma) {
            self.place = Place::AfterElement;
        }
        Some(end)
    }

    /// Keeps the `404` of a stray `404 not found` from being taken for an event.
    fn stands_alone(&self, after: &[u8], last: bool) -> Result<(), JsonError> {
        match after.iter().take(LOOKAHEAD).find(|byte| !matches!(byte, b' ' | b'\t')) {
            None if after.len() < LOOKAHEAD && !last => Err(JsonError::Cut),
            None | Some(b'\n' | b'\r') => Ok(()),
            Some(b',' | b']') if self.place != Place::Outside => Ok(()),
            Some(_) => Err(JsonError::Expected("nothing after the value")),
        }
    }

    fn bad(&self, fault: Fault) -> Item<'static> {
        Item::Bad { line: self.position.line(), fault }
    }

    /// Reports the record that starts here, and begins to look for the next from its first byte.
    #[cold]
    fn refuse(&mut self, fault: Fault, each: &mut impl FnMut(Item<'_>)) -> Option<usize> {
        each(self.bad(fault));
        let in_array = self.place != Place::Outside;
        if in_array {
            self.place = Place::Unsure;
        }
        self.phase = Phase::Skipping(Skip {
            first_line: self.position.line(),
            last_line: self.position.line(),
            indent: self.position.indent,
            brackets: in_array.then(Brackets::default),
        });
        Some(0)
    }

    fn end_skip(&mut self, each: &mut impl FnMut(Item<'_>)) {
        if let Phase::Skipping(skip) = std::mem::take(&mut self.phase)
            && skip.last_line > skip.first_line
        {
            each(Item::Skipped { first: skip.first_line + 1, last: skip.last_line });
        }
    }
}

/// Whether the `[` that starts `text` opens a label, as in `[1234] started`, and not an array.
/// `None` if `text` is too short to tell.
fn is_label(text: &[u8]) -> Option<bool> {
    let mut bytes = text.iter().take(LOOKAHEAD).skip(1);
    if *bytes.find(|byte| b"]\"[{\r\n".contains(byte))? != b']' {
        return Some(false);
    }
    let next = *bytes.find(|byte| !matches!(byte, b' ' | b'\t'))?;
    Some(!b"[{\r\n".contains(&next) && next != BOM[0])
}

/// The search for the end of a bad record.
#[derive(Debug)]
struct Skip {
    first_line: u64,
    last_line: u64,
    /// A line indented further than the record's own is a part of it.
    indent: usize,
    /// In an array, which may be all one line, the record also ends where its brackets balance.
    brackets: Option<Brackets>,
}

impl Skip {
    /// Returns how much of `input` belongs to the bad record.
    fn run(&mut self, input: &[u8], position: &mut Position) -> usize {
        let mut at = 0;
        while let Some(&byte) = input.get(at) {
            let starts_record = matches!(byte, b'{' | b'[')
                && !position.past_indent
                && position.indent <= self.indent
                && position.line() > self.first_line;
            if starts_record || self.brackets.as_mut().is_some_and(|b| b.ends_element(byte)) {
                return at;
            }
            if !is_space(byte) {
                self.last_line = position.line();
            }
            position.pass(byte);
            at += 1;
            if position.past_indent && self.brackets.is_none() {
                at += memchr::memchr2(b'\n', b'\r', &input[at..]).unwrap_or(input.len() - at);
            }
        }
        input.len()
    }
}

#[derive(Debug, Default)]
struct Brackets {
    depth: usize,
    quoted: bool,
    escaped: bool,
}

impl Brackets {
    fn ends_element(&mut self, byte: u8) -> bool {
        let escaped = std::mem::take(&mut self.escaped);
        match byte {
            b'\n' | b'\r' => self.quoted = false,
            b'"' if !escaped => self.quoted = !self.quoted,
            _ if self.quoted => self.escaped = byte == b'\\' && !escaped,
            b',' | b']' if self.depth == 0 => return true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        false
    }
}

/// Counts lines that end in LF, CRLF or CR.
#[derive(Debug, Default)]
struct Position {
    lines_ended: u64,
    indent: usize,
    past_indent: bool,
    after_cr: bool,
}

impl Position {
    fn line(&self) -> u64 {
        self.lines_ended + 1
    }

    #[inline]
    fn pass(&mut self, byte: u8) {
        match byte {
            b'\n' if self.after_cr => {}
            b'\n' | b'\r' => {
                (self.lines_ended, self.indent, self.past_indent) = (self.line(), 0, false)
            }
            b' ' | b'\t' => self.indent += usize::from(!self.past_indent),
            _ => self.past_indent = true,
        }
        self.after_cr = byte == b'\r';
    }

    /// `value` does not end in a line end.
    fn pass_lines_in(&mut self, value: &[u8]) {
        let ends = memchr::memchr2_iter(b'\n', b'\r', value);
        self.lines_ended += ends.filter(|&at| !value[at..].starts_with(b"\r\n")).count() as u64;
    }
}
