//! Splits a stream, as people save it, into records.
//!
//! It is public only for the fuzz targets and property tests, and is no part of the API.

mod decode;
mod lines;
mod skip;
mod values;

use std::io::{self, Read};

use crate::MAX_RECORD;
use crate::json::Json;
pub use crate::json::JsonError;
pub(crate) use decode::{Decoded, decode};
use lines::Lines;
pub(crate) use lines::lines;
use values::Values;

/// Small enough that a chunk is still in the cache when it is scanned.
const CHUNK: usize = 128 << 10;

/// What [`Records`] found next.
#[derive(Debug, Clone, Copy)]
pub enum Item<'a> {
    /// A good record.
    Record(Record<'a>),
    /// A bad record, which starts on `line`.
    Bad {
        /// Counted from 1.
        line: u64,
        /// What is wrong with it.
        fault: Fault,
    },
    /// Further lines that were passed over as part of the last bad record.
    Skipped {
        /// The first of them.
        first: u64,
        /// The last of them.
        last: u64,
    },
}

/// One JSON value or one line.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    /// The line on which it starts, counted from 1.
    pub line: u64,
    pub(crate) content: Content<'a>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Content<'a> {
    Json(Json<'a>),
    Bytes(&'a [u8]),
}

impl<'a> Record<'a> {
    /// The value without white space between its tokens, or the line without its end.
    pub fn bytes(&self) -> &'a [u8] {
        match self.content {
            Content::Json(json) => json.text.as_bytes(),
            Content::Bytes(bytes) => bytes,
        }
    }
}

/// What is wrong with a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// It is not JSON.
    #[error(transparent)]
    Json(#[from] JsonError),
    /// It is longer than [`MAX_RECORD`].
    #[error("the record is longer than {} MiB", MAX_RECORD >> 20)]
    TooLong,
}

/// Reads records from UTF-8, or from UTF-16 with a byte-order mark. Memory follows the longest
/// record, not the length of the stream.
#[derive(Debug)]
pub struct Records<R> {
    reader: Decoded<R>,
    buffer: Vec<u8>,
    unread: std::ops::Range<usize>,
    ended: bool,
    splitter: Splitter,
}

#[derive(Debug)]
enum Splitter {
    Values(Values),
    Lines(Lines),
}

impl<R: Read> Records<R> {
    /// Each JSON value is a record, and so is each element of a top-level array.
    pub fn json(reader: R) -> Self {
        Self::new(reader, Splitter::Values(Values::default()))
    }

    /// Each line is a record, whatever its bytes. Lines end in LF or CRLF.
    pub fn lines(reader: R) -> Self {
        Self::new(reader, Splitter::Lines(Lines::default()))
    }

    fn new(reader: R, splitter: Splitter) -> Self {
        Self { reader: decode(reader), buffer: Vec::new(), unread: 0..0, ended: false, splitter }
    }

    /// Prepares for looking up the records' fields.
    pub(crate) fn note_keys(&mut self) {
        if let Splitter::Values(values) = &mut self.splitter {
            values.scanner.note_keys();
        }
    }

    /// Reads once. Follow each `true` with a [`drain`](Self::drain); `false` is the end.
    pub fn fill(&mut self) -> io::Result<bool> {
        if self.ended {
            return Ok(false);
        }
        let kept = self.unread.len();
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..kept;
        }
        if self.buffer.len() < kept + CHUNK {
            self.buffer.resize(kept + CHUNK, 0);
        }
        let read = loop {
            match self.reader.read(&mut self.buffer[kept..kept + CHUNK]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.unread.end += read;
        self.ended = read == 0;
        Ok(true)
    }

    /// Hands over everything that is complete in what has been read. Never blocks.
    pub fn drain(&mut self, mut each: impl FnMut(Item<'_>)) {
        let input = &self.buffer[self.unread.clone()];
        self.unread.start += match &mut self.splitter {
            Splitter::Values(values) => values.split(input, self.ended, &mut each),
            Splitter::Lines(lines) => lines.split(input, self.ended, &mut each),
        };
    }
}
