//! Points in time. The caller reads the clock, and this crate only compares and adds.

use std::{fmt::Debug, time::Duration};

/// A point on a clock that never goes back.
pub trait Timestamp: Copy + Ord + Debug {
    /// The point `duration` later, or `None` if the clock never gets there.
    fn after(self, duration: Duration) -> Option<Self>;

    /// The time since `earlier`, or zero if that is later.
    fn since(self, earlier: Self) -> Duration;
}

impl Timestamp for std::time::Instant {
    fn after(self, duration: Duration) -> Option<Self> {
        self.checked_add(duration)
    }

    fn since(self, earlier: Self) -> Duration {
        self.saturating_duration_since(earlier)
    }
}

/// The time since a start of the caller's choosing. Unlike an `Instant`, it can be made on any
/// platform, and by a test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time {
    nanos: u64,
}

impl Time {
    /// The point that is `elapsed` after the start.
    #[inline]
    pub fn from_start(elapsed: Duration) -> Self {
        Self { nanos: elapsed.as_nanos().try_into().unwrap_or(u64::MAX) }
    }

    /// The time from the start to this point.
    #[inline]
    pub fn since_start(self) -> Duration {
        Duration::from_nanos(self.nanos)
    }
}

impl Timestamp for Time {
    #[inline]
    fn after(self, duration: Duration) -> Option<Self> {
        Some(Self { nanos: self.nanos.checked_add(duration.as_nanos().try_into().ok()?)? })
    }

    #[inline]
    fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos.saturating_sub(earlier.nanos))
    }
}
