//! The messages kept while no one is subscribed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use zmtp_mio::WhenFull;

const MAX_BYTES: usize = 8 << 20;

/// How often to look for a subscriber while there is something to resend.
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// A topic and a payload.
pub(super) type Held = (Box<[u8]>, Box<[u8]>);

#[derive(Debug)]
pub(super) struct Backlog {
    pub(super) when_full: WhenFull,
    held: VecDeque<Held>,
    bytes: usize,
    pub(super) next_look: Option<Instant>,
}

impl Backlog {
    pub(super) fn new(when_full: WhenFull) -> Self {
        Self { when_full, held: VecDeque::new(), bytes: 0, next_look: None }
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    pub(super) fn push(&mut self, topic: &[u8], payload: &[u8]) {
        if self.held.is_empty() {
            tracing::info!("no subscriber is left: keeping events to resend");
            self.look_later();
        }
        // With an allowance for the allocator, so that tiny messages are bounded too.
        self.bytes += topic.len() + payload.len() + 3 * size_of::<Held>();
        self.held.push_back((topic.into(), payload.into()));
    }

    pub(super) fn look_later(&mut self) {
        self.next_look = Some(Instant::now() + LOOK_EVERY);
    }

    pub(super) fn take(&mut self) -> VecDeque<Held> {
        (self.bytes, self.next_look) = (0, None);
        std::mem::take(&mut self.held)
    }
}
