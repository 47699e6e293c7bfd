//! Collects events into arrays, one for each topic.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::encoder::Heads;
use crate::json::Json;

/// When the open batches together hold more, they all leave.
const MAX_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
pub(super) struct Batches {
    size: u64,
    linger: Duration,
    open: HashMap<Vec<u8>, Batch>,
    opened: u64,
    bytes: usize,
    due: Option<Instant>,
    /// The buffer of a batch that has left, for the next one.
    spare: Vec<u8>,
}

#[derive(Debug)]
pub(super) struct Batch {
    pub(super) heads: Heads,
    pub(super) events: u64,
    /// Unclosed while the batch is open.
    array: Vec<u8>,
    serial: u64,
}

impl Batches {
    pub(super) fn new(size: usize, linger: Duration) -> Self {
        Self { size: size as u64, linger, ..Self::default() }
    }

    /// Adds `event`, and returns its batch if that is now full.
    pub(super) fn add(&mut self, heads: &Heads, event: Json<'_>) -> Option<Batch> {
        let events = match self.open.get_mut(&heads.live) {
            Some(batch) => batch.add(event),
            None => self.start(heads).add(event),
        };
        self.bytes += event.text.len() + 1;
        if events < self.size {
            return None;
        }
        let batch = self.open.remove(&heads.live)?;
        self.bytes -= batch.array.len() + overhead(&batch.heads);
        if self.open.is_empty() {
            self.due = None;
        }
        Some(batch)
    }

    fn start(&mut self, heads: &Heads) -> &mut Batch {
        if self.open.is_empty() {
            self.due = Instant::now().checked_add(self.linger);
        }
        self.opened += 1;
        self.bytes += overhead(heads);
        let array = std::mem::take(&mut self.spare);
        let batch = Batch { heads: heads.clone(), events: 0, array, serial: self.opened };
        self.open.entry(heads.live.clone()).or_insert(batch)
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// When the batches must leave, so that none has waited longer than it may.
    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Every open batch, the oldest first.
    pub(super) fn take_all(&mut self) -> Vec<Batch> {
        (self.bytes, self.due) = (0, None);
        let mut batches: Vec<_> = self.open.drain().map(|(_, batch)| batch).collect();
        batches.sort_unstable_by_key(|batch| batch.serial);
        batches
    }

    pub(super) fn recycle(&mut self, batch: Batch) {
        // With many topics, large buffers would pile up in batches that hold little.
        if self.open.len() < 8 {
            self.spare = batch.array;
            self.spare.clear();
        }
    }
}

fn overhead(heads: &Heads) -> usize {
    2 * (size_of::<Batch>() + heads.live.len()) + heads.resend.len()
}

impl Batch {
    fn add(&mut self, event: Json<'_>) -> u64 {
        self.array.push(if self.events == 0 { b'[' } else { b',' });
        self.array.extend_from_slice(event.text.as_bytes());
        self.events += 1;
        self.events
    }

    /// Closes the array.
    pub(super) fn finish(&mut self) -> (&Heads, Json<'_>) {
        self.array.push(b']');
        (&self.heads, Json::built(&self.array))
    }
}
