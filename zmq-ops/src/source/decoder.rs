//! From one message, in either framing, to its events.

use std::fmt;

use zmtp_core::MessageRef;

use super::filter::Filter;
use super::format::{self, unmarked};
use super::{Events, Format, Parser, SourceMode};
use crate::Endpoint;
use crate::json::write;

#[derive(Debug)]
pub(super) enum Reader {
    Format(Format),
    Custom(Box<dyn Parser>),
    /// nsyslog's `raw`: the payload as one string.
    Text,
    /// nsyslog's `json`: the payload as one value, or else as text.
    Value,
}

impl Reader {
    /// The reader to use, given the one that was asked for.
    pub(super) fn choose(asked: Option<Self>, in_envelope: bool) -> Self {
        match (asked, in_envelope) {
            (None | Some(Self::Format(Format::Raw)), true) => Self::Text,
            (Some(Self::Format(Format::Json)), true) => Self::Value,
            (asked, _) => asked.unwrap_or(Self::Format(Format::Blob)),
        }
    }
}

impl fmt::Debug for dyn Parser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Parser")
    }
}

#[derive(Debug)]
pub(super) struct Decoder {
    pub(super) mode: SourceMode,
    pub(super) filter: Filter,
    pub(super) keep_prefix: bool,
    pub(super) reader: Reader,
    pub(super) events: Events,
    /// The topic of the last message that was wanted.
    pub(super) topic: Vec<u8>,
}

impl Decoder {
    /// What an envelope has before `originalMessage`.
    pub(super) fn envelope_head(id: &str, mode: SourceMode, url: &Endpoint) -> Vec<u8> {
        let mut head = br#"{"id":"#.to_vec();
        write::string(&mut head, id);
        head.extend_from_slice(match mode {
            SourceMode::Sub => br#","type":"zmq","mode":"sub","url":"#,
            SourceMode::Pull => br#","type":"zmq","mode":"pull","url":"#,
        });
        write::string(&mut head, &url.to_string());
        head.extend_from_slice(br#","originalMessage":"#);
        head
    }

    /// Adds the events of `message`, and returns whether it was wanted.
    #[inline]
    pub(super) fn decode(&mut self, message: MessageRef<'_>) -> bool {
        let mut frames = message.iter();
        let first = frames.next().unwrap_or_default();
        let second = if self.mode == SourceMode::Sub { frames.next() } else { None };
        let (topic, payload) = match second {
            Some(payload) => (first, payload),
            None if self.keep_prefix => (self.filter.split(first).0, first),
            None => self.filter.split(first),
        };
        if !self.filter.wants(topic) {
            return false;
        }
        self.topic.clear();
        self.topic.extend_from_slice(topic);
        if !self.events.head.is_empty() {
            self.events.tail.clear();
            if self.mode == SourceMode::Sub {
                write::topic(&mut self.events.tail, topic);
            }
            self.events.tail.push(b'}');
        }
        if let Reader::Format(Format::Blob) = self.reader {
            format::blob(second.and(Some(topic)), payload, frames, &mut self.events);
        } else {
            self.read(payload);
            frames.for_each(|payload| self.read(payload));
        }
        true
    }

    #[inline]
    fn read(&mut self, payload: &[u8]) {
        let events = &mut self.events;
        let before = events.len();
        let mut parsed = Ok(());
        match &mut self.reader {
            Reader::Format(format) => parsed = format.parse(payload, events),
            Reader::Custom(parser) => parsed = parser.parse(payload, events),
            Reader::Text => events.add_with(|out| text(out, payload)),
            Reader::Value => {
                events.with_scanner(|scanner, events| match scanner.whole(unmarked(payload)) {
                    Ok(json) => events.add(json.text.as_bytes()),
                    Err(error) => {
                        events.reject_as(format::explain(payload, error), |out| text(out, payload))
                    }
                })
            }
        }
        if std::mem::take(&mut events.overflowed) {
            parsed = Err("the events of one message take more than 512 MiB".into());
        }
        if let Err(why) = parsed {
            events.truncate(before);
            events.reject(payload, why);
            events.overflowed = false;
        }
    }
}

/// Writes the value of `originalMessage`, and says so if that is base64.
fn text(out: &mut Vec<u8>, payload: &[u8]) {
    if let Ok(text) = simdutf8::basic::from_utf8(payload) {
        write::string(out, text);
    } else {
        write::base64(out, payload);
        out.extend_from_slice(br#","encoding":"base64""#);
    }
}
