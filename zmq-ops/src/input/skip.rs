//! Finds where a bad record ends, so that it costs only itself and no part of it is sent.

use super::Item;
use crate::json::{Nesting, Quoting, is_space, plain_len};

/// A bad record ends before a line that starts with a bracket, or sooner by its own brackets.
#[derive(Debug)]
pub(super) struct Skip {
    first_line: u64,
    last_line: u64,
    /// A line indented further than the record's own is a part of it.
    indent: usize,
    in_array: bool,
    /// `None` where brackets tell nothing, as in a line of text that quotes some JSON.
    nesting: Option<Nesting>,
    /// The last byte that was not white space.
    previous: Option<u8>,
}

impl Skip {
    /// For the record that starts at `position`, with the byte `first`.
    pub(super) fn new(first: u8, position: &Position, in_array: bool) -> Self {
        let is_among_values = in_array || first == b'{' || position.past_indent;
        Self {
            first_line: position.line(),
            last_line: position.line(),
            indent: position.indent,
            in_array,
            nesting: is_among_values.then(Nesting::default),
            previous: None,
        }
    }

    /// Returns how much of `input` belongs to the bad record.
    pub(super) fn run(&mut self, input: &[u8], position: &mut Position) -> usize {
        let mut at = 0;
        while let Some(&byte) = input.get(at).filter(|&&byte| !self.ends_at(byte, position)) {
            if !is_space(byte) {
                (self.last_line, self.previous) = (position.line(), Some(byte));
            }
            position.pass(byte);
            at += 1;
            self.nesting.take_if(|_| !self.in_array && position.line() > self.first_line);
            let rest = &input[at..];
            if let Some(nesting) = &mut self.nesting {
                nesting.pass(byte);
                at += if nesting.quoting == Quoting::Inside { plain_len(rest) } else { 0 };
            } else if position.past_indent {
                at += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            }
        }
        at
    }

    fn ends_at(&self, byte: u8, position: &Position) -> bool {
        let starts_line = !position.past_indent
            && position.indent <= self.indent
            && position.line() > self.first_line;
        let at_top = self.nesting.as_ref().is_some_and(Nesting::is_at_top);
        match (byte, self.previous) {
            (b'{' | b'[', _) if starts_line => true,
            _ if self.in_array => at_top && matches!(byte, b',' | b']'),
            // After a colon it is a member of something that has lost its start.
            (b'{', Some(previous)) => at_top && previous != b':',
            (b'[', Some(b'}')) => at_top,
            _ => false,
        }
    }

    /// The lines after its first that the record took, if any.
    pub(super) fn further_lines(&self) -> Option<Item<'static>> {
        let (first, last) = (self.first_line + 1, self.last_line);
        (first <= last).then_some(Item::Skipped { first, last })
    }
}

/// Counts lines that end in LF, CRLF or CR.
#[derive(Debug, Default)]
pub(super) struct Position {
    lines_ended: u64,
    pub(super) indent: usize,
    pub(super) past_indent: bool,
    after_cr: bool,
}

impl Position {
    pub(super) fn line(&self) -> u64 {
        self.lines_ended + 1
    }

    #[inline]
    pub(super) fn pass(&mut self, byte: u8) {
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
    pub(super) fn pass_lines_in(&mut self, value: &[u8]) {
        let ends = memchr::memchr2_iter(b'\n', b'\r', value);
        self.lines_ended += ends.filter(|&at| !value[at..].starts_with(b"\r\n")).count() as u64;
    }
}
