//! The events made from messages, laid out as they are printed.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::json::{Scanner, write};
use crate::{Error, MAX_RECORD, Parser};

/// A payload of empty lines grows a hundredfold in envelopes, so what one gives needs a bound.
const MAX_EXPANSION: usize = 2 * MAX_RECORD;

/// What to do with a payload, or a line of one, that does not parse. Each is counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum OnError {
    /// Warn, and give `{"error":"<why>","message":"<base64>"}` in its place.
    #[default]
    Keep,
    /// Warn, and give nothing.
    Skip,
    /// Give the events before it, and then fail.
    Fail,
}

/// One event, lent by its [`Source`](crate::Source) until the next call.
#[derive(Debug, Clone, Copy)]
pub struct Event<'a> {
    bytes: &'a [u8],
    pub(super) topic: &'a [u8],
    is_error: bool,
}

impl<'a> Event<'a> {
    /// One compact JSON value or, with [`Format::Raw`](crate::Format::Raw), the payload.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The topic frame of its message or, if that had one frame, the prefix or channel it matched.
    pub fn topic(&self) -> &'a [u8] {
        self.topic
    }

    /// Whether it stands for something that did not parse, by [`OnError::Keep`].
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// Reads it as a `T`, which may borrow from it. A kept error is never a `T`.
    pub fn deserialize<T: Deserialize<'a>>(&self) -> Result<T, Error> {
        if self.is_error {
            let kept = String::from_utf8_lossy(self.bytes);
            return Err(Error::rejected(format!("a payload does not parse: {kept}")));
        }
        serde_json::from_slice(self.bytes).map_err(Error::rejected)
    }
}

/// Where a [`Parser`] puts what it finds. The default is an empty list that keeps
/// errors, for testing a parser by itself.
#[derive(Debug, Default)]
pub struct Events {
    /// Each event, followed by a newline.
    lines: Vec<u8>,
    marks: Vec<Mark>,
    /// The envelope: what goes before and after each event.
    pub(super) head: Vec<u8>,
    pub(super) tail: Vec<u8>,
    pub(super) on_error: OnError,
    pub(super) rejected: u64,
    /// Events have been left out for want of room, so the message must be rejected.
    overflowed: bool,
    pub(super) failure: Option<String>,
    scanner: Option<Box<Scanner>>,
}

#[derive(Debug, Clone, Copy)]
struct Mark {
    end: usize,
    is_error: bool,
}

impl Events {
    /// Adds an event.
    pub fn push<T: Serialize + ?Sized>(&mut self, event: &T) -> Result<(), Error> {
        // A `RawValue` may bring line ends with it.
        let text = serde_json::to_vec(event).map_err(Error::rejected)?;
        self.with_scanner(|scanner, events| {
            scanner.whole(&text).map(|json| events.add(json.text.as_bytes()))
        })
        .map_err(Error::rejected)
    }

    /// Reports a part of the payload that does not parse, to be treated by [`OnError`].
    pub fn reject(&mut self, part: &[u8], why: impl Display) {
        self.reject_as(&why, |out| {
            out.extend_from_slice(br#"{"error":"#);
            write::string(out, &why.to_string());
            out.extend_from_slice(br#","message":"#);
            write::base64(out, part);
            out.push(b'}');
        });
    }

    /// The events so far.
    pub fn iter(&self) -> impl Iterator<Item = Event<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Adds the events of `payload`: all of them, or none and a rejection.
    #[inline]
    pub(super) fn parse(&mut self, parser: &mut dyn Parser, payload: &[u8]) {
        let before = self.len();
        let mut parsed = parser.parse(payload, self);
        if std::mem::take(&mut self.overflowed) {
            parsed = Err("the events of one message take more than 512 MiB".into());
        }
        if let Err(why) = parsed {
            self.truncate(before);
            self.reject(payload, why);
            self.overflowed = false;
        }
    }

    /// As [`Self::reject`], with `kept` writing what stands in its place.
    #[cold]
    pub(super) fn reject_as(&mut self, why: impl Display, kept: impl FnOnce(&mut Vec<u8>)) {
        if self.failure.is_some() {
            return;
        }
        self.rejected += 1;
        if self.on_error == OnError::Fail {
            self.failure = Some(format!("a payload does not parse: {why}"));
            return;
        }
        tracing::warn!("a payload does not parse: {why}");
        if self.on_error == OnError::Keep {
            self.append(true, kept);
        }
    }

    #[inline]
    pub(super) fn add(&mut self, event: &[u8]) {
        self.add_with(|out| out.extend_from_slice(event));
    }

    /// Adds an object of one string. `opening` goes up to the colon.
    #[inline]
    pub(super) fn add_text(&mut self, opening: &[u8], text: &str) {
        self.add_with(|out| {
            out.extend_from_slice(opening);
            write::string(out, text);
            out.push(b'}');
        });
    }

    #[inline]
    pub(super) fn add_with(&mut self, event: impl FnOnce(&mut Vec<u8>)) {
        self.append(false, event);
    }

    #[inline]
    fn append(&mut self, is_error: bool, event: impl FnOnce(&mut Vec<u8>)) {
        self.overflowed |= self.lines.len() + size_of_val(&self.marks[..]) > MAX_EXPANSION;
        if self.failure.is_some() || self.overflowed {
            return;
        }
        if self.head.is_empty() {
            event(&mut self.lines);
        } else {
            self.lines.extend_from_slice(&self.head);
            event(&mut self.lines);
            self.lines.extend_from_slice(&self.tail);
        }
        self.lines.push(b'\n');
        self.marks.push(Mark { end: self.lines.len(), is_error });
    }

    #[inline]
    pub(super) fn with_scanner<T>(&mut self, scan: impl FnOnce(&mut Scanner, &mut Self) -> T) -> T {
        let mut scanner = self.scanner.take().unwrap_or_default();
        let result = scan(&mut scanner, self);
        self.scanner = Some(scanner);
        result
    }

    pub(super) fn len(&self) -> usize {
        self.marks.len()
    }

    pub(super) fn get(&self, index: usize) -> Event<'_> {
        let Mark { end, is_error } = self.marks[index];
        Event { bytes: &self.lines[self.start_of(index)..end - 1], topic: &[], is_error }
    }

    /// The events from `index` on, one a line.
    pub(super) fn lines_from(&self, index: usize) -> &[u8] {
        &self.lines[self.start_of(index)..]
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.lines.truncate(self.start_of(len));
        self.marks.truncate(len);
    }

    fn start_of(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.marks[before].end)
    }
}
