//! The readers: from one payload to its events.

use super::{Events, syslog};
use crate::BoxError;
use crate::input::lines;
use crate::json::{BOM, JsonError, Scanner, skip_space, write};

/// The longest text that an error offers as a forgotten prefix.
const MAX_HINT: usize = 128;

/// Turns one payload into events. Any closure of the right shape is a parser.
///
/// ```
/// use zmq_ops::{BoxError, Events, Source};
///
/// let pairs = |payload: &[u8], events: &mut Events| -> Result<(), BoxError> {
///     let (key, value) = str::from_utf8(payload)?.split_once('=').ok_or("no `=`")?;
///     Ok(events.push(&[key, value])?)
/// };
/// let source = Source::bind("tcp://127.0.0.1:*").parser(pairs).open()?;
/// # Ok::<(), zmq_ops::Error>(())
/// ```
pub trait Parser: Send {
    /// Adds the events of `payload`. An error takes them all back and rejects the whole payload;
    /// [`Events::reject`] rejects only a part.
    fn parse(&mut self, payload: &[u8], events: &mut Events) -> Result<(), BoxError>;
}

impl<F: FnMut(&[u8], &mut Events) -> Result<(), BoxError> + Send> Parser for F {
    fn parse(&mut self, payload: &[u8], events: &mut Events) -> Result<(), BoxError> {
        self(payload, events)
    }
}

/// The built-in parsers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Format {
    /// `{"message":"<base64>"}` for each message, with `"topic"` and `"extra"` for further frames.
    Blob,
    /// The payload's bytes.
    Raw,
    /// `{"line":"…"}` for each line.
    Lines,
    /// Each JSON value, and each element of a top-level array.
    Json,
    /// Each line's JSON value. A bad line costs only that line.
    Ndjson,
    /// RFC 3164 and RFC 5424, with Tenzir's field names.
    Syslog,
}

impl Parser for Format {
    #[inline]
    fn parse(&mut self, payload: &[u8], events: &mut Events) -> Result<(), BoxError> {
        let text = unmarked(payload);
        match self {
            Self::Blob => blob(None, payload, [].into_iter(), events),
            Self::Raw => events.add(payload),
            // A sender of one line a message sends a blank one as an empty payload.
            Self::Lines if payload.is_empty() => text_line(payload, events),
            Self::Lines => lines(text).for_each(|line| text_line(line, events)),
            Self::Json => events
                .with_scanner(|scanner, events| json(text, scanner, events))
                .map_err(|error| explain(text, error))?,
            Self::Ndjson => events.with_scanner(|scanner, events| ndjson(text, scanner, events)),
            Self::Syslog => syslog::parse(lines(text), events),
        }
        Ok(())
    }
}

pub(super) fn unmarked(payload: &[u8]) -> &[u8] {
    payload.strip_prefix(BOM).unwrap_or(payload)
}

/// Why `payload` is not JSON. Most often it still has its prefix.
#[cold]
pub(super) fn explain(payload: &[u8], error: JsonError) -> String {
    let start = payload.iter().take(MAX_HINT).position(|byte| matches!(byte, b'{' | b'['));
    let (before, json) = payload.split_at(start.unwrap_or(0));
    if before.trim_ascii().is_empty() || Scanner::default().whole(json).is_err() {
        return error.to_string();
    }
    let before = String::from_utf8_lossy(before);
    format!("{before:?} comes before the JSON; if that is a prefix, subscribe with it (--prefix)")
}

pub(super) fn blob<'a>(
    topic: Option<&[u8]>,
    payload: &[u8],
    extra: impl Iterator<Item = &'a [u8]>,
    events: &mut Events,
) {
    events.add_with(|out| {
        out.extend_from_slice(br#"{"message":"#);
        write::base64(out, payload);
        if let Some(topic) = topic {
            write::topic(out, topic);
        }
        let mut any = false;
        for frame in extra {
            out.extend_from_slice(if any { b"," } else { br#","extra":["# });
            write::base64(out, frame);
            any = true;
        }
        out.extend_from_slice(if any { b"]}" } else { b"}" });
    });
}

fn text_line(line: &[u8], events: &mut Events) {
    match simdutf8::basic::from_utf8(line) {
        Ok(text) => events.add_text(br#"{"line":"#, text),
        Err(_) => events.reject(line, JsonError::Utf8),
    }
}

fn ndjson(payload: &[u8], scanner: &mut Scanner, events: &mut Events) {
    for line in lines(payload).filter(|line| skip_space(line, 0) < line.len()) {
        match scanner.whole(line) {
            Ok(json) => events.add(json.text.as_bytes()),
            Err(error) => events.reject(line, explain(line, error)),
        }
    }
}

fn json(payload: &[u8], scanner: &mut Scanner, events: &mut Events) -> Result<(), JsonError> {
    // Adds the value at `at`, and returns where the next token starts.
    let mut value = |at: usize| {
        let (json, length) = scanner.first(&payload[at..])?;
        events.add(json.text.as_bytes());
        Ok::<_, JsonError>((at + length, skip_space(payload, at + length)))
    };
    let mut at = skip_space(payload, 0);
    while let Some(&first) = payload.get(at) {
        if first != b'[' {
            let end;
            (end, at) = value(at)?;
            // `2025-03` is not two numbers.
            if first != b'{' && at == end && at < payload.len() {
                return Err(JsonError::Expected("nothing after the value"));
            }
            continue;
        }
        at = skip_space(payload, at + 1);
        if payload.get(at) != Some(&b']') {
            at = value(at)?.1;
            while payload.get(at) == Some(&b',') {
                at = value(skip_space(payload, at + 1))?.1;
            }
        }
        match payload.get(at) {
            Some(b']') => at = skip_space(payload, at + 1),
            Some(_) => return Err(JsonError::Expected("`,` or `]`")),
            None => return Err(JsonError::Cut),
        }
    }
    Ok(())
}
