//! Read buffers. A connection holds one only while it has unread messages or half of a large one.

use std::{
    mem,
    ops::{Deref, DerefMut},
    sync::{Arc, Weak},
};

/// The size of an ordinary read.
pub(super) const CHUNK: usize = 128 * 1024;

/// The kinds of read buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum BufferClass {
    /// For an ordinary read.
    #[default]
    Chunk,
    /// For a message that is larger than that.
    Large,
}

/// Keeps read buffers for reuse. Without one, a socket allocates for each read.
pub trait BufferPool: Send + Sync {
    /// A buffer that was given back under this class, if any is left.
    fn take(&self, class: BufferClass) -> Option<Vec<u8>>;

    /// Takes a buffer that is no longer used. It is called on whichever thread drops a message.
    fn give_back(&self, class: BufferClass, buffer: Vec<u8>);
}

/// Where a socket's read buffers come from.
#[derive(Default)]
pub(in crate::socket) struct Buffers(Option<Arc<dyn BufferPool>>);

impl Buffers {
    pub(in crate::socket) fn pooled(pool: Arc<dyn BufferPool>) -> Self {
        Self(Some(pool))
    }

    pub(super) fn take(&self, class: BufferClass) -> Buffer {
        let spare = self.0.as_ref().and_then(|pool| pool.take(class));
        let fresh = || vec![0; if class == BufferClass::Chunk { CHUNK } else { 2 * CHUNK }];
        Buffer { bytes: spare.unwrap_or_else(fresh), home: self.0.as_ref().map(Arc::downgrade) }
    }
}

/// Initialised bytes, which go back to their pool when dropped.
pub(super) struct Buffer {
    bytes: Vec<u8>,
    home: Option<Weak<dyn BufferPool>>,
}

impl Buffer {
    pub(super) fn unpooled(bytes: Vec<u8>) -> Self {
        Self { bytes, home: None }
    }

    pub(super) fn class(&self) -> BufferClass {
        if self.bytes.len() > CHUNK { BufferClass::Large } else { BufferClass::Chunk }
    }

    pub(super) fn grow(&mut self, more: usize) {
        self.bytes.reserve_exact(more);
        self.bytes.resize(self.bytes.len() + more, 0);
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

impl AsRef<[u8]> for Buffer {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(pool) = self.home.as_ref().and_then(Weak::upgrade) {
            pool.give_back(self.class(), mem::take(&mut self.bytes));
        }
    }
}
