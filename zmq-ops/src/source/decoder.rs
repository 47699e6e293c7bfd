//! From one message, in either framing, to its events.

use zmtp_core::MessageRef;

use super::filter::Filter;
use super::{Events, Parser, SourceMode, format};
use crate::json::write;

#[derive(derive_more::Debug)]
pub(super) struct Decoder {
    pub(super) mode: SourceMode,
    pub(super) filter: Filter,
    pub(super) keep_prefix: bool,
    /// `None` for the blob format, which takes a message whole.
    #[debug(skip)]
    pub(super) parser: Option<Box<dyn Parser>>,
    pub(super) events: Events,
    /// The topic of the last message that was wanted.
    pub(super) topic: Vec<u8>,
}

impl Decoder {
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
        match &mut self.parser {
            None => format::blob(second.and(Some(topic)), payload, frames, &mut self.events),
            Some(parser) => {
                self.events.parse(&mut **parser, payload);
                frames.for_each(|payload| self.events.parse(&mut **parser, payload));
            }
        }
        true
    }
}
