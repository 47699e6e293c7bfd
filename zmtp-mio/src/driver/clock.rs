use std::time::Instant;

use zmtp_core::Time;

/// A socket's time. The system's clock is read at most once each time that the socket is locked.
pub(super) struct Clock {
    start: Instant,
    reading: Option<(Instant, Time)>,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self { start: Instant::now(), reading: None }
    }

    #[inline]
    pub(super) fn now(&mut self) -> Time {
        self.read().1
    }

    #[inline]
    pub(super) fn instant(&mut self) -> Instant {
        self.read().0
    }

    pub(super) fn instant_of(&self, time: Time) -> Option<Instant> {
        self.start.checked_add(time.since_start())
    }

    #[inline]
    pub(super) fn forget_reading(&mut self) {
        self.reading = None;
    }

    #[inline]
    fn read(&mut self) -> (Instant, Time) {
        *self.reading.get_or_insert_with(|| {
            let now = Instant::now();
            (now, Time::from_start(now - self.start))
        })
    }
}
