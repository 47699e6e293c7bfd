//! A buffer that one thread appends to while another takes what is already there.
//!
//! With a mutex around each append, a stream of 64-byte messages runs at less than half the speed.
//!
//! # Why it is sound
//!
//! There is one [`Appender`] for each chunk, and it only ever writes at or beyond its own `len`,
//! which never shrinks. Readers only ever see bytes below a published length, which is a past value
//! of `len`. So no byte is written while it can be read. The length is stored with `Release` after
//! the bytes are written and loaded with `Acquire` before they are read, so they are initialised.

use std::{
    cell::UnsafeCell,
    mem::MaybeUninit,
    ops::Range,
    ptr, slice,
    sync::{Arc, Weak},
};

use bytes::Bytes;

use crate::sync::{Accesses, AtomicU64, Mutex, Ordering, lock};

type Memory = Box<[UnsafeCell<MaybeUninit<u8>>]>;

/// The memory of chunks that nothing refers to any more. Given back to the allocator, it would go
/// back to the kernel whenever a queue drains, and be faulted in again.
#[derive(Default)]
pub(crate) struct Spares(Mutex<Vec<Memory>>);

struct Chunk {
    bytes: Memory,
    home: Weak<Spares>,
    /// The number of messages in the high half, and of their bytes in the low half.
    published: AtomicU64,
    accesses: Accesses,
}

// SAFETY: see the module's comment; no byte is accessed by two threads unless both only read it.
unsafe impl Sync for Chunk {}

impl Chunk {
    #[inline(always)]
    fn start(&self) -> *mut u8 {
        UnsafeCell::raw_get(self.bytes.as_ptr()).cast()
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if let Some(spares) = self.home.upgrade() {
            lock(&spares.0).push(std::mem::take(&mut self.bytes));
        }
    }
}

/// Makes an empty chunk, and returns its two ends.
pub(crate) fn chunk(capacity: u32, home: Weak<Spares>) -> (Appender, Drain) {
    let spare = home.upgrade().and_then(|spares| lock(&spares.0).pop());
    let fresh = || (0..capacity).map(|_| UnsafeCell::new(MaybeUninit::uninit())).collect();
    let chunk = Arc::new(Chunk {
        bytes: spare.filter(|spare| spare.len() == capacity as usize).unwrap_or_else(fresh),
        home,
        published: AtomicU64::new(0),
        accesses: Accesses::new(capacity as usize),
    });
    (Appender { chunk: chunk.clone(), position: 0 }, Drain { chunk, position: 0 })
}

#[inline(always)]
fn len_of(position: u64) -> usize {
    position as u32 as usize
}

pub(crate) struct Appender {
    chunk: Arc<Chunk>,
    position: u64,
}

impl Appender {
    /// Publishes the message that `write` puts together, unless it returns `None`.
    #[inline(always)]
    pub(crate) fn append(&mut self, write: impl FnOnce(&mut Draft<'_>) -> Option<()>) -> bool {
        let (chunk, len) = (&*self.chunk, len_of(self.position));
        let mut draft = Draft { start: chunk.start(), capacity: chunk.bytes.len(), len, chunk };
        if write(&mut draft).is_none() {
            return false;
        }
        self.position += (1 << 32) + (draft.len - len) as u64;
        chunk.published.store(self.position, Ordering::Release);
        true
    }
}

/// A message that no reader can see yet. `len` starts at the appender's and stays within `capacity`.
pub(crate) struct Draft<'a> {
    start: *mut u8,
    capacity: usize,
    len: usize,
    chunk: &'a Chunk,
}

impl Draft<'_> {
    /// Adds bytes, or returns `None` if they do not fit.
    #[inline(always)]
    pub(crate) fn put(&mut self, bytes: &[u8]) -> Option<()> {
        if bytes.len() > self.capacity - self.len {
            return None;
        }
        self.chunk.accesses.write(self.len..self.len + bytes.len());
        // SAFETY: the range is inside the chunk, as just checked. It is beyond every published
        // length, so nothing refers to it, `bytes` included.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.add(self.len), bytes.len()) };
        self.len += bytes.len();
        Some(())
    }
}

pub(crate) struct Drain {
    chunk: Arc<Chunk>,
    position: u64,
}

impl Drain {
    /// The messages published since the last call, and their number.
    pub(crate) fn take(&mut self) -> Option<(Bytes, usize)> {
        let published = self.chunk.published.load(Ordering::Acquire);
        if published == self.position {
            return None;
        }
        let range = len_of(self.position)..len_of(published);
        let messages = (published >> 32) - (self.position >> 32);
        self.position = published;
        Some((Bytes::from_owner(Published { chunk: self.chunk.clone(), range }), messages as usize))
    }
}

struct Published {
    chunk: Arc<Chunk>,
    range: Range<usize>,
}

impl AsRef<[u8]> for Published {
    fn as_ref(&self) -> &[u8] {
        self.chunk.accesses.read(self.range.clone());
        // SAFETY: the range is below a published length: initialised, and never written again.
        unsafe { slice::from_raw_parts(self.chunk.start().add(self.range.start), self.range.len()) }
    }
}
