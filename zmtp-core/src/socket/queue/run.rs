//! Outgoing messages move in runs: whole, neighbouring, and in their wire encoding.

use bytes::{Buf, Bytes};

use crate::{
    Message, MessageRef, Messages,
    socket::ledger::{Copies, Ledger},
};

/// A shorter run, or the lesser part of its buffer, is copied rather than keep the buffer alive.
const SHARE_FROM: usize = 32 * 1024;

/// One or more whole messages in their wire encoding, for [`Socket::send`](crate::socket::Socket::send).
#[derive(Debug, Clone)]
pub struct Encoded {
    bytes: Bytes,
    messages: usize,
}

impl Encoded {
    /// Takes over `bytes`, which must be exactly `messages` whole messages. That is not checked, so
    /// that sending need not look at each; the socket may panic later if it is untrue.
    #[inline]
    pub fn new(bytes: Bytes, messages: usize) -> Self {
        Self { bytes, messages }
    }

    /// Enters the messages in the ledger.
    pub(in crate::socket) fn accept(self, ledger: &mut Ledger) -> Segment {
        Segment { bytes: self.bytes, copies: ledger.accept(self.messages) }
    }
}

impl From<Message> for Encoded {
    fn from(message: Message) -> Self {
        Self::new(Bytes::copy_from_slice(message.as_ref().encoded()), 1)
    }
}

/// A run that owns its bytes.
#[must_use]
pub(in crate::socket) struct Segment {
    bytes: Bytes,
    copies: Copies,
}

impl Segment {
    pub(super) fn new(bytes: Bytes, copies: Copies) -> Self {
        Self { bytes, copies }
    }

    #[inline]
    pub(in crate::socket) fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub(in crate::socket) fn count(&self) -> usize {
        self.copies.count()
    }

    pub(in crate::socket) fn into_copies(self) -> Copies {
        self.copies
    }

    /// Lets `take` take messages from the front, and returns those that it leaves.
    #[inline]
    pub(in crate::socket) fn deal(mut self, take: impl FnOnce(&mut Run<'_>)) -> Option<Self> {
        let mut run = Run { owner: Some(&self.bytes), bytes: &self.bytes, copies: self.copies };
        take(&mut run);
        let (taken, copies) = (self.bytes.len() - run.bytes.len(), run.copies);
        (copies.count() > 0).then(|| {
            self.bytes.advance(taken);
            Self { bytes: self.bytes, copies }
        })
    }

    /// Gives all its messages to `take`.
    #[inline]
    pub(in crate::socket) fn give<T>(self, take: impl FnOnce(Run<'_>) -> T) -> T {
        take(Run { owner: Some(&self.bytes), bytes: &self.bytes, copies: self.copies })
    }
}

/// A run that borrows its bytes.
#[must_use]
pub(in crate::socket) struct Run<'a> {
    owner: Option<&'a Bytes>,
    bytes: &'a [u8],
    copies: Copies,
}

impl<'a> Run<'a> {
    /// A further copy of one accepted message.
    pub(in crate::socket) fn copy_of(message: MessageRef<'a>, ledger: &mut Ledger) -> Self {
        Self { owner: None, bytes: message.encoded(), copies: ledger.copy(1) }
    }

    /// A further copy of these messages.
    #[inline]
    pub(in crate::socket) fn duplicate(&self, ledger: &mut Ledger) -> Self {
        Self { owner: self.owner, bytes: self.bytes, copies: ledger.copy(self.count()) }
    }

    #[inline]
    pub(in crate::socket) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub(in crate::socket) fn count(&self) -> usize {
        self.copies.count()
    }

    #[inline]
    pub(in crate::socket) fn is_empty(&self) -> bool {
        self.count() == 0
    }

    #[inline]
    pub(in crate::socket) fn messages(&self) -> Messages<'a> {
        Messages::new(self.bytes)
    }

    #[inline]
    pub(in crate::socket) fn first(&self) -> MessageRef<'a> {
        self.messages().next().expect("a run holds whole messages")
    }

    /// Splits off the first `messages`, which have `len` bytes.
    #[inline]
    pub(in crate::socket) fn take(&mut self, len: usize, messages: usize) -> Self {
        let (bytes, rest) = self.bytes.split_at(len);
        self.bytes = rest;
        Self { owner: self.owner, bytes, copies: self.copies.split_off(messages) }
    }

    #[inline]
    pub(in crate::socket) fn take_first(&mut self) -> Self {
        self.take(self.first().encoded().len(), 1)
    }

    #[inline]
    pub(in crate::socket) fn take_all(&mut self) -> Self {
        self.take(self.bytes.len(), self.count())
    }

    /// Its bytes without a copy, if they are worth keeping their buffer alive for.
    #[inline]
    pub(super) fn shared(&self) -> Option<Bytes> {
        let owner = self.owner.filter(|owner| self.bytes.len() >= SHARE_FROM.max(owner.len() / 2));
        owner.map(|owner| owner.slice_ref(self.bytes))
    }

    #[inline]
    pub(in crate::socket) fn into_copies(self) -> Copies {
        self.copies
    }
}
