use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

/// After repeated misses, one wait in this many still tries spinning.
const MAX_BACKOFF: u32 = 256;

const LOOKS_PER_YIELD: u32 = 8;

/// Decides whether to keep looking instead of sleeping, since waking a thread costs more than a
/// whole round trip between two that are awake.
#[derive(Default)]
pub(super) struct Spin {
    pub(super) window: Duration,
    /// The end of the current spin.
    until: Option<Instant>,
    looks: u32,
    last_begin: Option<Instant>,
    /// How many waits to sit out after the next miss, and how many are left from the last.
    backoff: u32,
    sitting_out: u32,
}

impl Spin {
    pub(super) fn new(window: Duration) -> Self {
        static HAS_SEVERAL_CPUS: LazyLock<bool> =
            LazyLock::new(|| thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1));
        let longest = if *HAS_SEVERAL_CPUS {
            Duration::from_secs(1)
        } else {
            Duration::ZERO
        };
        Self {
            window: window.min(longest),
            ..Self::default()
        }
    }

    pub(super) fn begin(&mut self, is_for_input: bool) {
        (self.until, self.looks) = (None, 0);
        if !is_for_input || self.window.is_zero() {
            return;
        }
        let now = Instant::now();
        // Two sleeping threads take longer than the window, so a rhythm near it is worth a try.
        let is_brisk = self
            .last_begin
            .replace(now)
            .is_some_and(|last| now - last < 4 * self.window);
        match self.sitting_out.checked_sub(1) {
            _ if !is_brisk => {}
            Some(left) => self.sitting_out = left,
            None => self.until = Some(now + self.window),
        }
    }

    pub(super) fn goes_on(&mut self) -> bool {
        if self
            .until
            .take_if(|until| *until <= Instant::now())
            .is_some()
        {
            self.sitting_out = self.backoff;
            self.backoff = (self.backoff * 2 + 1).min(MAX_BACKOFF);
        }
        self.looks += 1;
        if self.until.is_some() && self.looks.is_multiple_of(LOOKS_PER_YIELD) {
            // The thread that we are waiting for may need this CPU.
            thread::yield_now();
        }
        self.until.is_some()
    }

    pub(super) fn succeed(&mut self) {
        if self.until.take().is_some() {
            self.backoff /= 2;
        }
    }
}
