//! The subscriber's side of subscriptions.

use bytes::BufMut;

use crate::{
    Trie,
    wire::frame::{self, Kind},
};

/// A change to what a subscriber wants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subscription<'a> {
    /// Wants the messages whose first frame starts with these bytes.
    Subscribe(&'a [u8]),
    /// No longer wants them.
    Cancel(&'a [u8]),
}

impl<'a> Subscription<'a> {
    /// The length of the longest prefix that is sent or accepted.
    pub const MAX_PREFIX: usize = 64 * 1024;

    /// Reads the message form: 1 to subscribe or 0 to cancel, then the prefix. Only the first frame
    /// of a message can be a subscription.
    pub fn from_frame(frame: &'a [u8]) -> Option<Self> {
        match frame {
            [1, prefix @ ..] => Some(Self::Subscribe(prefix)),
            [0, prefix @ ..] => Some(Self::Cancel(prefix)),
            _ => None,
        }
    }

    /// The prefix that it is about.
    pub fn prefix(self) -> &'a [u8] {
        let (Self::Subscribe(prefix) | Self::Cancel(prefix)) = self;
        prefix
    }

    /// Appends the message form as a whole frame.
    pub fn emit_message(self, out: &mut impl BufMut) {
        frame::put_header(out, Kind::Last, 1 + self.prefix().len());
        out.put_u8(self.marker());
        out.put_slice(self.prefix());
    }

    pub(crate) fn marker(self) -> u8 {
        matches!(self, Self::Subscribe(_)).into()
    }
}

/// A subscriber's own prefixes. They are counted: two subscribes need two cancels.
#[derive(Debug, Clone, Default)]
pub struct Subscriptions {
    counts: Trie<usize>,
}

impl Subscriptions {
    /// Records a change, and returns whether publishers must be told of it.
    ///
    /// Publishers keep a set, so only the last cancel goes out. Each subscribe does, for the sake
    /// of a verbose XPUB.
    pub fn apply(&mut self, change: Subscription<'_>) -> bool {
        match change {
            Subscription::Subscribe(prefix) => {
                *self.counts.entry(prefix).1 += 1;
                true
            }
            Subscription::Cancel(prefix) => match self.counts.get(prefix) {
                None => false,
                Some(1) => self.counts.remove(prefix).is_some(),
                Some(&count) => self.counts.insert(prefix, count - 1).is_none(),
            },
        }
    }

    /// Whether exactly `prefix` is among them.
    pub fn contains(&self, prefix: &[u8]) -> bool {
        self.counts.get(prefix).is_some()
    }

    /// Whether a message with this first frame is wanted.
    #[inline]
    pub fn matches(&self, first_frame: &[u8]) -> bool {
        self.counts.longest_node(first_frame).is_some()
    }

    /// Each distinct prefix, to replay to a new publisher.
    pub fn prefixes(&self) -> impl Iterator<Item = Vec<u8>> {
        self.counts.iter().map(|(prefix, _)| prefix)
    }
}
