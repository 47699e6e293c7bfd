//! Read buffers, pooled for a whole context so that an idle connection holds none.

use std::{
    mem,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use zmtp_core::socket::{BufferClass, BufferPool};

use crate::{
    reactor::{Reactor, Source},
    sync::{Mutex, lock},
};

/// Beyond two spare buffers of a class, more are kept only up to this many bytes.
const SPARE_BYTES: usize = 6 << 20;

/// The spares of a class are freed once none has been taken for this long.
const IDLE: Duration = Duration::from_millis(500);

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
}

impl BufferPool for Pool {
    fn take(&self, class: BufferClass) -> Option<Vec<u8>> {
        let mut shelves = lock(&self.0);
        if !shelves.is_watched {
            shelves.watch();
        }
        let shelf = &mut shelves.classes[class as usize];
        shelf.was_used = true;
        shelf.spares.pop()
    }

    fn give_back(&self, class: BufferClass, buffer: Vec<u8>) {
        let mut shelves = lock(&self.0);
        let is_watched = shelves.is_watched;
        let spares = &mut shelves.classes[class as usize].spares;
        if is_watched
            && (spares.len() < 2
                || spares.iter().map(Vec::len).sum::<usize>() + buffer.len() <= SPARE_BYTES)
        {
            spares.push(buffer);
        }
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
