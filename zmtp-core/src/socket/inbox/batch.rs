use std::{fmt, mem, sync::Arc};

use bytes::Bytes;

use super::buffer::Buffer;
use crate::{
    Message, MessageRef, Messages,
    socket::{Encoded, Peer, PeerId},
};

/// Roughly what a batch takes besides its buffer.
const OVERHEAD: usize = 128;

/// Whether `len` bytes should keep their buffer alive, instead of being copied out of it.
#[inline]
fn is_worth_taking_over(len: usize, buffer_len: usize) -> bool {
    len >= 48 * 1024 && len >= buffer_len / 3
}

/// Whole messages at the start of a buffer.
pub(in crate::socket) struct Arrived {
    buffer: Buffer,
    len: usize,
    messages: usize,
}

impl Arrived {
    pub(super) fn new(buffer: Buffer, len: usize, messages: usize) -> Self {
        Self { buffer, len, messages }
    }

    /// Messages that the socket makes up in a peer's name.
    pub(in crate::socket) fn made_up(encoded: Vec<u8>) -> Self {
        let (len, messages) = (encoded.len(), Messages::new(&encoded).count());
        Self::new(Buffer::unpooled(encoded), len, messages)
    }

    pub(in crate::socket) fn sent_by(self, sender: PeerId, peer: Arc<Peer>) -> Batch {
        let Self { buffer, len, messages } = self;
        Batch { buffer, start: 0, end: len, messages, sender, peer, filtered_by: None }
    }
}

/// Whole messages from one peer, still in the buffer that they were read into.
///
/// The `take` methods panic if it is empty.
pub struct Batch {
    buffer: Buffer,
    start: usize,
    end: usize,
    messages: usize,
    sender: PeerId,
    peer: Arc<Peer>,
    /// The version of the socket's filter that these messages have passed.
    filtered_by: Option<u64>,
}

impl Batch {
    /// The number of messages that are left.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.messages
    }

    /// Whether all have been taken.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.messages == 0
    }

    /// The connection that they came on.
    #[inline]
    pub fn sender(&self) -> PeerId {
        self.sender
    }

    /// Who sent them.
    #[inline]
    pub fn peer(&self) -> &Arc<Peer> {
        &self.peer
    }

    /// Takes the next message, and lends it with its sender.
    #[inline(always)]
    pub fn take(&mut self) -> (MessageRef<'_>, &Peer) {
        let (message, _) =
            MessageRef::split(&self.buffer[self.start..self.end]).expect("a message is left");
        self.start += message.encoded().len();
        self.messages -= 1;
        (message, &self.peer)
    }

    /// Takes the next message as an owned one.
    #[inline(always)]
    pub fn take_owned(&mut self) -> Message {
        if self.messages > 0
            && let Some((message, len)) = Message::copy_small(&self.buffer[self.start..])
        {
            self.start += len;
            self.messages -= 1;
            return message;
        }
        self.take_stripped(|whole| whole)
    }

    /// Takes the next message as an owned one, less the frames that `strip` cuts off its start.
    #[inline(never)]
    pub fn take_stripped(
        &mut self,
        strip: impl FnOnce(MessageRef<'_>) -> MessageRef<'_>,
    ) -> Message {
        let capacity = self.buffer.len();
        let message = strip(self.take().0);
        let len = message.encoded().len();
        if !is_worth_taking_over(len, capacity) {
            return message.into();
        }
        Message::from_encoded(self.take_over(len)).expect("it was just parsed")
    }

    /// Takes all the messages that are left, if that saves a copy.
    #[inline]
    pub fn take_rest(&mut self) -> Option<Encoded> {
        let len = self.end - self.start;
        is_worth_taking_over(len, self.buffer.len()).then(|| {
            self.start = self.end;
            Encoded::new(self.take_over(len), mem::take(&mut self.messages))
        })
    }

    /// The `len` bytes that end at `start`.
    fn take_over(&mut self, len: usize) -> Bytes {
        let rest = Buffer::unpooled(self.buffer[self.start..self.end].to_vec());
        let end = mem::take(&mut self.start);
        self.end -= end;
        Bytes::from_owner(mem::replace(&mut self.buffer, rest)).slice(end - len..end)
    }

    /// Removes the messages that `keep` refuses, and returns their number.
    #[inline]
    pub(in crate::socket) fn retain(
        &mut self,
        mut keep: impl FnMut(MessageRef<'_>) -> bool,
    ) -> usize {
        let (mut read, mut write, before) = (self.start, self.start, self.messages);
        while let Some((message, _)) = MessageRef::split(&self.buffer[read..self.end]) {
            let len = message.encoded().len();
            if keep(message) {
                if read != write {
                    self.buffer.copy_within(read..read + len, write);
                }
                write += len;
            } else {
                self.messages -= 1;
            }
            read += len;
        }
        self.end = write;
        before - self.messages
    }

    /// Whether the messages have yet to pass this version of the filter, which they now must.
    pub(in crate::socket) fn needs_filtering(&mut self, version: u64) -> bool {
        self.filtered_by.replace(version) != Some(version)
    }

    pub(super) fn cost(&self) -> usize {
        self.buffer.len() + OVERHEAD
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(Messages::new(&self.buffer[self.start..self.end])).finish()
    }
}
