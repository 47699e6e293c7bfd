//! Reads one connection's bytes into buffers, and keeps its unfinished message between reads.

use super::{
    batch::Arrived,
    buffer::{Buffer, BufferClass, Buffers, CHUNK},
};
use crate::{Decoded, socket::Transfer};

/// Up to this many unfinished bytes are copied aside, so that the buffer can go back to the pool.
const MAX_CARRIED: usize = 32 * 1024;

#[derive(Default)]
pub(in crate::socket) struct Intake {
    carried: Vec<u8>,
    /// A larger unfinished message stays in its buffer, and the rest is read in behind it.
    held: Option<Held>,
    /// One large message is usually followed by another, which can then start in the right buffer.
    expected: BufferClass,
}

struct Held {
    buffer: Buffer,
    filled: usize,
    missing: usize,
}

impl Intake {
    pub(in crate::socket) fn is_inside_message(&self) -> bool {
        self.held.is_some() || !self.carried.is_empty()
    }

    /// Lets `fill` read once, and has `decode` find the whole messages.
    pub(in crate::socket) fn read(
        &mut self,
        buffers: &Buffers,
        fill: impl FnOnce(&mut [u8]) -> Transfer,
        decode: impl FnOnce(&mut [u8]) -> Decoded,
    ) -> (Transfer, Option<Arrived>) {
        let mut fresh = None;
        let transfer = fill(match &mut self.held {
            Some(held) => held.room(buffers),
            None => &mut fresh.insert(buffers.take(self.expected))[self.carried.len()..CHUNK],
        });
        let (Transfer::Moved(read) | Transfer::Drained(read)) = transfer else {
            return (transfer, None);
        };
        let (mut buffer, start) = match fresh {
            Some(mut buffer) => {
                buffer[..self.carried.len()].copy_from_slice(&self.carried);
                (buffer, self.carried.len())
            }
            None => {
                self.held.take().map(|held| (held.buffer, held.filled)).expect("it was read into")
            }
        };
        let decoded = decode(&mut buffer[..start + read]);
        (transfer, self.keep_unfinished(buffer, decoded, buffers))
    }

    fn keep_unfinished(
        &mut self,
        mut buffer: Buffer,
        decoded: Decoded,
        buffers: &Buffers,
    ) -> Option<Arrived> {
        let Decoded { whole: len, messages, missing, end } = decoded;
        let unfinished = &buffer[len..end];
        self.carried = Vec::new();
        if unfinished.len() <= MAX_CARRIED {
            self.carried = unfinished.to_vec();
        } else if messages == 0 {
            self.held = Some(Held { buffer, filled: end, missing });
            return None;
        } else {
            self.held = Some(Held::copy_of(unfinished, missing, buffers));
        }
        if messages == 0 {
            return None;
        }
        self.expected = if len > CHUNK { BufferClass::Large } else { BufferClass::Chunk };
        if len < buffer.len() / 4 {
            buffer = Buffer::unpooled(buffer[..len].to_vec());
        }
        Some(Arrived::new(buffer, len, messages))
    }
}

impl Held {
    /// `bytes` came in one read, so they fit in a chunk.
    fn copy_of(bytes: &[u8], missing: usize, buffers: &Buffers) -> Self {
        let fits_chunk = missing.max(1) <= CHUNK - bytes.len();
        let mut buffer =
            buffers.take(if fits_chunk { BufferClass::Chunk } else { BufferClass::Large });
        buffer[..bytes.len()].copy_from_slice(bytes);
        Self { buffer, filled: bytes.len(), missing }
    }

    /// Where the next read goes. Memory follows the bytes that have arrived, not those announced.
    fn room(&mut self, buffers: &Buffers) -> &mut [u8] {
        if self.buffer.class() == BufferClass::Chunk {
            if self.missing.max(1) <= CHUNK - self.filled {
                return &mut self.buffer[self.filled..];
            }
            *self = Self::copy_of(&self.buffer[..self.filled], self.missing, buffers);
        }
        if self.filled == self.buffer.len() {
            self.buffer.grow(self.missing.clamp(self.filled / 4, self.filled));
        }
        // Stopping at the end of the frame leaves nothing of the next message to move.
        let wanted = if self.missing > 0 { self.missing } else { CHUNK };
        let room = &mut self.buffer[self.filled..];
        let len = room.len().min(wanted);
        &mut room[..len]
    }
}
