use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use crate::driver::Goal;

/// After repeated misses, one wait in this many still tries spinning.
const MAX_BACKOFF: u32 = 256;

/// Yielding delays the next look, so it is done rarely until one takes long enough to show that
/// another thread ran.
const LOOKS_PER_YIELD: u32 = 8;
const SLOW_YIELD: Duration = Duration::from_micros(3);

/// Decides whether to keep looking instead of sleeping, since waking a thread costs more than a
/// whole round trip between two that are awake.
#[derive(Default)]
pub(super) struct Spin {
    pub(super) window: Duration,
    /// The end of the current spin.
    until: Option<Instant>,
    looks: u32,
    shares_cpu: bool,
    last_begin: Option<Instant>,
    /// How many waits to sit out after the next miss, and how many are left from the last.
    backoff: u32,
    sitting_out: u32,
}

impl Spin {
    pub(super) fn new(window: Duration) -> Self {
        static HAS_SEVERAL_CPUS: LazyLock<bool> =
            LazyLock::new(|| thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1));
        let longest = if *HAS_SEVERAL_CPUS { Duration::from_secs(1) } else { Duration::ZERO };
        Self { window: window.min(longest), ..Self::default() }
    }

    /// Only a wait for input spins, or for the acknowledgement that input brings.
    pub(super) fn begin(&mut self, goal: Goal) {
        (self.until, self.looks) = (None, 0);
        if !matches!(goal, Goal::Message | Goal::Flushed) || self.window.is_zero() {
            return;
        }
        let now = Instant::now();
        // Two sleeping threads take longer than the window, so a rhythm near it is worth a try.
        let is_brisk =
            self.last_begin.replace(now).is_some_and(|last| now - last < 4 * self.window);
        match self.sitting_out.checked_sub(1) {
            _ if !is_brisk => {}
            Some(left) => self.sitting_out = left,
            None => self.until = Some(now + self.window),
        }
    }

    pub(super) fn goes_on(&mut self) -> bool {
        let Some(until) = self.until else {
            return false;
        };
        let now = Instant::now();
        if until <= now {
            (self.until, self.sitting_out) = (None, self.backoff);
            self.backoff = (self.backoff * 2 + 1).min(MAX_BACKOFF);
            return false;
        }
        self.looks += 1;
        if self.looks > 1 && (self.shares_cpu || self.looks.is_multiple_of(LOOKS_PER_YIELD)) {
            // The thread that we are waiting for may need this CPU.
            thread::yield_now();
            self.shares_cpu = now.elapsed() > SLOW_YIELD;
        }
        true
    }

    pub(super) fn succeed(&mut self) {
        if self.until.take().is_some() {
            self.backoff /= 2;
        }
    }
}
