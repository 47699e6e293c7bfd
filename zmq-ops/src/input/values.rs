//! Finds the JSON values in a stream, and the next good one after a bad one.

use super::skip::{Position, Skip};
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
                each(self.bad(expected("`]` before the end of the input")));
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
                Some(true) => return self.refuse(byte, expected("nothing after the `]`"), each),
                _ => Opened,
            },
            (b'[', Unsure) if self.position.indent == 0 => Opened,
            (b',', AfterElement | Unsure) => AfterComma,
            // A comma too many, at the end of a line or of an array, is no record.
            (b',', Outside) | (b']', Opened | AfterComma | AfterElement | Unsure) => Outside,
            (b'{' | b'[', AfterElement) => {
                each(self.bad(expected("`,` or `]` before this value")));
                self.place = Unsure;
                return Some(0);
            }
            (_, AfterElement) => return self.refuse(byte, expected("`,` or `]`"), each),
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
            Err(error) if error != JsonError::Cut || rest.len() <= MAX_RECORD => {
                return self.refuse(rest[0], error.into(), each);
            }
            _ => return self.refuse(rest[0], Fault::TooLong, each),
        };
        let json = match self.scanner.finish(&rest[..end]) {
            Ok(json) => json,
            Err(error) => return self.refuse(rest[0], error.into(), each),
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
        let in_array = self.place != Place::Outside;
        let is_filler = |byte| matches!(byte, b' ' | b'\t') || (byte == b',' && !in_array);
        match after.iter().take(LOOKAHEAD).find(|&&byte| !is_filler(byte)) {
            None if after.len() < LOOKAHEAD && !last => Err(JsonError::Cut),
            None | Some(b'\n' | b'\r') => Ok(()),
            Some(b',' | b']') if in_array => Ok(()),
            Some(_) => Err(JsonError::Expected("nothing after the value")),
        }
    }

    fn bad(&self, fault: Fault) -> Item<'static> {
        Item::Bad { line: self.position.line(), fault }
    }

    /// Reports the record that starts here, and begins to look for the next from its `first` byte.
    #[cold]
    fn refuse(
        &mut self,
        first: u8,
        fault: Fault,
        each: &mut impl FnMut(Item<'_>),
    ) -> Option<usize> {
        each(self.bad(fault));
        let in_array = self.place != Place::Outside;
        if in_array {
            self.place = Place::Unsure;
        }
        self.phase = Phase::Skipping(Skip::new(first, &self.position, in_array));
        Some(0)
    }

    fn end_skip(&mut self, each: &mut impl FnMut(Item<'_>)) {
        if let Phase::Skipping(skip) = std::mem::take(&mut self.phase) {
            skip.further_lines().into_iter().for_each(each);
        }
    }
}

fn expected(what: &'static str) -> Fault {
    JsonError::Expected(what).into()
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
