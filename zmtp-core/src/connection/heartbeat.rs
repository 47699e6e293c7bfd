use std::time::Duration;

use crate::{PeerInfo, Timestamp, wire::Version};

/// libzmq keeps a received time to live in 16 bits of milliseconds, so a larger one wraps.
const MAX_TTL_TENTHS: u128 = 655;

/// While paused, we ping a peer that pings at half its own interval, within these bounds. Its
/// timeout is not on the wire, and libzmq's default is the interval.
const QUICKEST_REASSURANCE: Duration = Duration::from_millis(5);
const SLOWEST_REASSURANCE: Duration = Duration::from_millis(100);

/// How often to send PING, and how long to wait for a sign of life.
///
/// A libzmq peer that has stopped reading, because its application is busy, does not answer either.
///
/// A PING to a sender that has already closed resets the connection, and the sender's last messages
/// are lost. So while a peer's input is arriving or waiting, it is pinged only if it needs to hear
/// from us: it has sent a PING itself, or we have sent it a [time to live](Self::ttl).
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
#[derive(Debug)]
pub(super) struct Pulse<T> {
    ours: Option<Heartbeat>,
    next_ping: Option<T>,
    /// When to give up, unless a byte arrives first.
    give_up: Option<T>,
    /// While we do not read, silence says nothing about the peer.
    paused: bool,
    has_sent_ttl: bool,
    /// The end of the handshake, and then the peer's latest PING.
    last_pinged: Option<T>,
    /// Once the peer has pinged: how often to ping it while we cannot see its PINGs.
    reassure_every: Option<Duration>,
    last_reassured: Option<T>,
}

impl<T: Timestamp> Pulse<T> {
    pub(super) fn new() -> Self {
        Self {
            ours: None,
            next_ping: None,
            give_up: None,
            paused: false,
            has_sent_ttl: false,
            last_pinged: None,
            reassure_every: None,
            last_reassured: None,
        }
    }

    /// Returns the time to live for a PING that should go ahead of any message.
    pub(super) fn start(
        &mut self,
        ours: Option<Heartbeat>,
        peer: &PeerInfo,
        now: T,
    ) -> Option<u16> {
        self.ours = ours.filter(|heartbeat| peer.version >= heartbeat.oldest_version);
        self.last_pinged = Some(now);
        self.next_ping = now.after(self.ours?.interval);
        // A peer like us can then tell that we need to hear from it, however soon it pauses.
        peer.wants_reading_reports().then_some(0)
    }

    pub(super) fn longest_silence(&self) -> Option<Duration> {
        self.ours.and_then(|ours| ours.interval.checked_add(ours.timeout))
    }

    pub(super) fn heard(&mut self, now: T) {
        self.give_up = None;
        if let Some(ours) = self.ours.filter(|_| !self.is_expected()) {
            self.next_ping = now.after(ours.interval);
        }
    }

    pub(super) fn pinged(&mut self, now: T) {
        let gap = self.last_pinged.replace(now).map_or(Duration::ZERO, |last| now.since(last));
        let every = self.reassure_every.get_or_insert(SLOWEST_REASSURANCE);
        // PINGs that are read together say nothing of the interval between them.
        if gap / 2 >= QUICKEST_REASSURANCE {
            *every = (gap / 2).min(*every);
        }
        self.last_reassured = Some(now);
    }

    pub(super) fn honour_ttl(&mut self, ttl_tenths: u16, now: T) {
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

    pub(super) fn deadline(&self) -> Option<T> {
        self.ping_due().into_iter().chain(self.give_up).min()
    }

    pub(super) fn has_stopped(&self, now: T) -> bool {
        self.give_up.is_some_and(|at| at <= now)
    }

    /// If a PING is due, returns the time to live to put in it.
    pub(super) fn take_ping(&mut self, now: T) -> Option<u16> {
        self.ping_due().filter(|&at| at <= now)?;
        self.last_reassured = Some(now);
        let Some(ours) = self.ours else { return Some(0) };
        self.next_ping = now.after(ours.interval);
        self.has_sent_ttl = !ours.ttl.is_zero();
        self.expect_life(ours.timeout, now);
        Some(ours.ttl.as_millis().div_ceil(100).min(MAX_TTL_TENTHS) as u16)
    }

    /// Whether the peer may give up on us if we are silent.
    fn is_expected(&self) -> bool {
        self.has_sent_ttl || self.reassure_every.is_some()
    }

    fn ping_due(&self) -> Option<T> {
        if !self.paused {
            return self.next_ping;
        }
        let reassurance = self.last_reassured.zip(self.reassure_every);
        let reassurance = reassurance.and_then(|(last, every)| last.after(every));
        self.next_ping.filter(|_| self.is_expected()).into_iter().chain(reassurance).min()
    }

    fn expect_life(&mut self, within: Duration, now: T) {
        if !self.paused {
            self.give_up = self.give_up.into_iter().chain(now.after(within)).min();
        }
    }
}
