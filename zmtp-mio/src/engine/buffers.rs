//! Read buffers, pooled for a whole context so that an idle connection holds none.

use std::{
    mem,
    ops::{Deref, DerefMut},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use crate::{
    reactor::{Reactor, Source},
    sync::{Mutex, lock},
};

/// The size of an ordinary read.
pub(super) const CHUNK: usize = 128 * 1024;

/// Beyond two spare buffers of a class, more are kept only up to this many bytes.
const SPARE_BYTES: usize = 6 << 20;

/// The spares of a class are freed once none has been taken for this long.
const IDLE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Class {
    #[default]
    Chunk,
    /// For a message larger than a chunk.
    Large,
}

pub(super) struct Pool(Mutex<Shelves>);

struct Shelves {
    classes: [Shelf; 2],
    alarm: Source,
    /// While false, nothing would free a spare, so none is kept.
    is_watched: bool,
}

#[derive(Default)]
struct Shelf {
    spares: Vec<Vec<u8>>,
    was_used: bool,
}

impl Pool {
    pub(super) fn new(reactor: &Reactor) -> Arc<Self> {
        Arc::new_cyclic(|pool: &Weak<Self>| {
            let pool = pool.clone();
            let alarm = reactor.add(move |_| {
                if let Some(pool) = pool.upgrade() {
                    lock(&pool.0).trim();
                }
            });
            Self(Mutex::new(Shelves { classes: Default::default(), alarm, is_watched: false }))
        })
    }

    pub(super) fn take(self: &Arc<Self>, class: Class) -> Buffer {
        let mut shelves = lock(&self.0);
        if !shelves.is_watched {
            shelves.watch();
        }
        let shelf = &mut shelves.classes[class as usize];
        shelf.was_used = true;
        let spare = shelf.spares.pop();
        drop(shelves);
        let fresh = || vec![0; if class == Class::Chunk { CHUNK } else { 2 * CHUNK }];
        Buffer { bytes: spare.unwrap_or_else(fresh), home: Arc::downgrade(self) }
    }
}

impl Shelves {
    fn watch(&mut self) {
        self.is_watched = true;
        self.alarm.wake_by(Some(Instant::now() + IDLE));
    }

    fn trim(&mut self) {
        self.alarm.timer_fired();
        self.is_watched = false;
        for at in 0..self.classes.len() {
            match mem::take(&mut self.classes[at].was_used) {
                true => self.watch(),
                false => self.classes[at].spares = Vec::new(),
            }
        }
    }
}

/// Initialised bytes, which go back to their pool when dropped.
pub(super) struct Buffer {
    bytes: Vec<u8>,
    home: Weak<Pool>,
}

impl Buffer {
    pub(super) fn unpooled(bytes: Vec<u8>) -> Self {
        Self { bytes, home: Weak::new() }
    }

    pub(super) fn class(&self) -> Class {
        if self.bytes.len() > CHUNK { Class::Large } else { Class::Chunk }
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
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(pool) = self.home.upgrade() else {
            return;
        };
        let mut shelves = lock(&pool.0);
        let is_watched = shelves.is_watched;
        let spares = &mut shelves.classes[self.class() as usize].spares;
        if is_watched
            && (spares.len() < 2
                || spares.iter().map(Vec::len).sum::<usize>() + self.len() <= SPARE_BYTES)
        {
            spares.push(mem::take(&mut self.bytes));
        }
    }
}
