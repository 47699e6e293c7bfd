//! Reads one connection's bytes into pooled buffers, and keeps its unfinished message between reads.

use std::{io, sync::Arc, time::Instant};

use zmtp_core::Connection;

use super::buffers::{Buffer, CHUNK, Class, Pool};

/// Up to this many unfinished bytes are copied aside, so that the buffer can go back to the pool.
const MAX_CARRIED: usize = 32 * 1024;

/// Whole messages at the start of a buffer.
pub(super) struct Arrived {
    pub(super) buffer: Buffer,
    pub(super) len: usize,
    pub(super) messages: usize,
}

#[derive(Default)]
pub(super) struct Intake {
    carried: Vec<u8>,
    /// A larger unfinished message stays in its buffer, and the rest is read in behind it.
    held: Option<Held>,
    /// One large message is usually followed by another, which can then start in the right buffer.
    expected: Class,
}

struct Held {
    buffer: Buffer,
    filled: usize,
    missing: usize,
}

impl Intake {
    /// Lets `fill` read once, decodes, and returns the number of bytes read.
    pub(super) fn read(
        &mut self,
        connection: &mut Connection,
        pool: &Arc<Pool>,
        fill: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<(usize, Option<Arrived>)> {
        let (mut buffer, start, read) = match &mut self.held {
            Some(held) => {
                let read = fill(held.room(pool))?;
                let Held { buffer, filled, .. } = self.held.take().expect("matched above");
                (buffer, filled, read)
            }
            None => {
                let (mut buffer, start) = (pool.take(self.expected), self.carried.len());
                let read = fill(&mut buffer[start..CHUNK])?;
                buffer[..start].copy_from_slice(&self.carried);
                (buffer, start, read)
            }
        };
        let decoded = connection.handle_input(&mut buffer[..start + read], Instant::now());
        let (len, messages, missing) = (decoded.whole, decoded.messages, decoded.missing);
        let unfinished = &buffer[len..decoded.end];
        self.carried = Vec::new();
        if unfinished.len() <= MAX_CARRIED {
            self.carried = unfinished.to_vec();
        } else if messages == 0 {
            self.held = Some(Held { buffer, filled: decoded.end, missing });
            return Ok((read, None));
        } else {
            self.held = Some(Held::copy_of(unfinished, missing, pool));
        }
        if messages == 0 {
            return Ok((read, None));
        }
        self.expected = if len > CHUNK { Class::Large } else { Class::Chunk };
        if len < buffer.len() / 4 {
            buffer = Buffer::unpooled(buffer[..len].to_vec());
        }
        Ok((read, Some(Arrived { buffer, len, messages })))
    }
}

impl Held {
    /// `bytes` came in one read, so they fit in a chunk.
    fn copy_of(bytes: &[u8], missing: usize, pool: &Arc<Pool>) -> Self {
        let fits_chunk = missing.max(1) <= CHUNK - bytes.len();
        let mut buffer = pool.take(if fits_chunk { Class::Chunk } else { Class::Large });
        buffer[..bytes.len()].copy_from_slice(bytes);
        Self { buffer, filled: bytes.len(), missing }
    }

    /// Where the next read goes. Memory follows the bytes that have arrived, not those announced.
    fn room(&mut self, pool: &Arc<Pool>) -> &mut [u8] {
        if self.buffer.class() == Class::Chunk {
            if self.missing.max(1) <= CHUNK - self.filled {
                return &mut self.buffer[self.filled..];
            }
            *self = Self::copy_of(&self.buffer[..self.filled], self.missing, pool);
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
