//! Finds the lines in a payload or a stream.

use super::{Content, Fault, Item, Record};
use crate::MAX_RECORD;

/// The lines of `text`, without their LF or CRLF.
pub(crate) fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let line;
        (line, text) = match memchr::memchr(b'\n', text) {
            Some(at) => (&text[..at], &text[at + 1..]),
            None if text.is_empty() => return None,
            None => (text, &[][..]),
        };
        Some(line.strip_suffix(b"\r").unwrap_or(line))
    })
}

#[derive(Debug, Default)]
pub(super) struct Lines {
    ended: u64,
    /// How much of the unfinished line is known to hold no line end.
    searched: usize,
    /// The unfinished line has been refused as too long.
    refused: bool,
}

impl Lines {
    /// Returns how much of `input` is done with.
    pub(super) fn split(
        &mut self,
        input: &[u8],
        last: bool,
        each: &mut impl FnMut(Item<'_>),
    ) -> usize {
        let newline = memchr::memrchr(b'\n', &input[self.searched..]);
        let end = if last { input.len() } else { newline.map_or(0, |at| self.searched + at + 1) };
        for bytes in lines(&input[..end]) {
            self.ended += 1;
            match (std::mem::take(&mut self.refused), self.ended) {
                (true, _) => {}
                (_, line) if bytes.len() > MAX_RECORD => {
                    each(Item::Bad { line, fault: Fault::TooLong })
                }
                (_, line) => each(Item::Record(Record { line, content: Content::Bytes(bytes) })),
            }
        }
        // Its last byte may be the CR of a CRLF.
        if !self.refused && input.len() - end > MAX_RECORD + 1 {
            each(Item::Bad { line: self.ended + 1, fault: Fault::TooLong });
            self.refused = true;
        }
        self.searched = if self.refused { 0 } else { input.len() - end };
        input.len() - self.searched
    }
}
