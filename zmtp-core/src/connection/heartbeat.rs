use std::time::{Duration, Instant};

use crate::wire::Version;

/// libzmq keeps a received time to live in 16 bits of milliseconds, so a larger one wraps.
const MAX_TTL_TENTHS: u128 = 655;

/// How often to send PING, and how long to wait for a sign of life.
///
/// A peer that has stopped reading, because its application is busy, does not answer either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Heartbeat {
    interval: Duration,
    timeout: Duration,
    ttl: Duration,
    oldest_version: Version,
}

impl Heartbeat {
    /// Sends PING every `interval` (at least 1 ms), and gives up on a peer that then sends nothing
    /// at all for `timeout`. With [`Duration::MAX`] it never gives up.
    pub fn new(interval: Duration, timeout: Duration) -> Self {
        let interval = interval.max(Duration::from_millis(1));
        Self { interval, timeout, ttl: Duration::ZERO, oldest_version: Version::V3_1 }
    }

    /// Asks the peer to give up on us after this much silence, which is cut to 65.5 s.
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// Also pings peers that greet as ZMTP 3.0. Many answer, but libzmq 4.1 hands the PING to its
    /// application as data, and some other implementations disconnect.
    pub fn include_zmtp_3_0(self) -> Self {
        Self { oldest_version: Version::V3_0, ..self }
    }
}

/// The heartbeat deadlines of one connection.
#[derive(Debug, Default)]
pub(super) struct Pulse {
    ours: Option<Heartbeat>,
    next_ping: Option<Instant>,
    /// When to give up, unless a byte arrives first.
    give_up: Option<Instant>,
    /// While we do not read, silence says nothing about the peer.
    paused: bool,
}

impl Pulse {
    pub(super) fn start(&mut self, heartbeat: Option<Heartbeat>, peer: Version, now: Instant) {
        self.ours = heartbeat.filter(|heartbeat| peer >= heartbeat.oldest_version);
        self.next_ping = self.ours.and_then(|ours| now.checked_add(ours.interval));
    }

    pub(super) fn longest_silence(&self) -> Option<Duration> {
        self.ours.and_then(|ours| ours.interval.checked_add(ours.timeout))
    }

    pub(super) fn heard(&mut self) {
        self.give_up = None;
    }

    pub(super) fn pinged(&mut self, ttl_tenths: u16, now: Instant) {
        if ttl_tenths > 0 {
            self.expect_life(Duration::from_millis(u64::from(ttl_tenths) * 100), now);
        }
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        if paused {
            self.give_up = None;
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.next_ping.into_iter().chain(self.give_up).min()
    }

    pub(super) fn has_stopped(&self, now: Instant) -> bool {
        self.give_up.is_some_and(|at| at <= now)
    }

    /// If a PING is due, returns the time to live to put in it.
    pub(super) fn take_ping(&mut self, now: Instant) -> Option<u16> {
        let ours = self.ours.filter(|_| self.next_ping.is_some_and(|at| at <= now))?;
        self.next_ping = now.checked_add(ours.interval);
        self.expect_life(ours.timeout, now);
        Some(ours.ttl.as_millis().div_ceil(100).min(MAX_TTL_TENTHS) as u16)
    }

    fn expect_life(&mut self, within: Duration, now: Instant) {
        if !self.paused {
            self.give_up = self.give_up.into_iter().chain(now.checked_add(within)).min();
        }
    }
}
