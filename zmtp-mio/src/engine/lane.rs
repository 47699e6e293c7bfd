//! The engine's end of the stage, where a sender leaves encoded messages without routing them.
//!
//! Whatever is staged is flushed by its sender, by a *nudge* that has the reactor do it at once, or,
//! while messages keep coming, by a tick every millisecond. For a stream, the lane is *open*: its
//! sender appends without the lock.

use std::{mem, sync::Arc, time::Instant};

use super::{State, Target, backlog::Segment, services::Job};
use crate::{
    reactor::{Signal, TICK},
    unchecked::stage::{self, Appender, Drain, Spares},
};

/// A lane stays open while a tick sees this many messages or bytes, shared among the context's open
/// lanes and the peers that it writes to.
const STREAM_MESSAGES: usize = 200;
const STREAM_BYTES: usize = 32 * 1024;

/// With more open lanes than this, a write for each would take much of a tick, so they tick half
/// as often.
const MANY_LANES: usize = 32;
const MOST_SLOW_TICKS: usize = 8;

#[derive(Default)]
pub(super) struct Lane {
    drain: Option<Drain>,
    /// Kept only while the lane is open.
    spares: Option<Arc<Spares>>,
    /// Where the staged messages go.
    target: Target,
    /// The next tick, while the lane is open.
    tick: Option<(Instant, Job)>,
    messages_since_tick: usize,
    bytes_since_tick: usize,
    bytes_last_tick: usize,
    slow_ticks: usize,
    is_nudged: bool,
    /// Whether the sender has filled a stage since the last tick.
    was_renewed: bool,
    /// When to flush what a sender has left for a later send that may never come.
    tail_due: Option<Instant>,
}

impl Lane {
    pub(super) fn next_tick(&self) -> Option<Instant> {
        self.tick.as_ref().map(|&(at, _)| at).or(self.tail_due)
    }
}

impl State {
    /// Routes and writes what is staged, as far as that goes without waiting.
    pub(crate) fn flush(&mut self) {
        self.commit();
        self.route();
    }

    /// Flushes the stage, and starts the next one.
    pub(crate) fn renew_stage(&mut self, capacity: usize) -> Appender {
        self.flush();
        // Freed first, so that its memory is reused while it is still in the cache.
        self.lane.drain = None;
        let (appender, drain) = stage::chunk(
            capacity as u32,
            self.lane.spares.as_ref().map(Arc::downgrade).unwrap_or_default(),
        );
        (self.lane.drain, self.lane.was_renewed) = (Some(drain), true);
        appender
    }

    /// Says where the messages staged from now on go. Earlier ones are queued but not yet written.
    pub(crate) fn retarget(&mut self, target: Target) {
        if self.lane.target != target {
            self.commit();
            self.distribute();
            self.lane.target = target;
        }
    }

    pub(crate) fn nudge(&mut self) {
        if !mem::replace(&mut self.lane.is_nudged, true) {
            self.alarm.notifier().post(Signal::Resume);
            self.services.reactor.handover.hurry();
        }
    }

    pub(crate) fn flush_within_tick(&mut self) {
        self.lane.tail_due.get_or_insert_with(|| Instant::now() + TICK);
    }

    pub(crate) fn is_lane_open(&self) -> bool {
        self.lane.tick.is_some()
    }

    /// How many peers the last message went to.
    pub(crate) fn last_audience(&self) -> usize {
        self.backlog.recipients.len().max(1)
    }

    pub(crate) fn bytes_per_tick(&self) -> usize {
        self.lane.bytes_last_tick.max(self.lane.bytes_since_tick) * usize::from(self.is_lane_open())
    }

    /// Starts the ticks. The sender opens the gate.
    pub(crate) fn open_lane(&mut self, now: Instant) {
        (self.lane.messages_since_tick, self.lane.bytes_since_tick) = (0, 0);
        self.lane.spares.get_or_insert_default();
        let job = self.services.streaming.start();
        let is_crowded = self.services.streaming.count() > MANY_LANES;
        self.lane.tick = Some((now + if is_crowded { 2 * TICK } else { TICK }, job));
    }

    /// Flushes, and sends the sender back through the lock for its next message.
    pub(super) fn shut_lane(&mut self) {
        if self.is_lane_open() && self.engine.upgrade().is_none_or(|engine| engine.gate.shut()) {
            (self.lane.tick, self.lane.spares, self.lane.slow_ticks) = (None, None, 0);
        }
        self.flush();
    }

    /// Whether the stage held messages that came too late for a socket that is closing.
    pub(crate) fn refuse_staged(&mut self) -> bool {
        self.lane.drain.as_mut().and_then(Drain::take).is_some()
    }

    pub(super) fn on_nudge(&mut self) {
        self.lane.is_nudged = false;
        self.flush();
    }

    pub(super) fn tick(&mut self, now: Instant) {
        if self.lane.next_tick().is_none_or(|at| at > now) {
            return;
        }
        let lanes = self.services.streaming.count();
        // A sender that fills stages is left to route them, with its cache warm. Its tail can
        // wait for one more tick, unless ticks are rarer already.
        let was_renewed = mem::take(&mut self.lane.was_renewed);
        if !was_renewed || !self.is_lane_open() || lanes > MANY_LANES {
            self.flush();
        }
        self.lane.tail_due = None;
        if !self.is_lane_open() {
            return;
        }
        let writes = lanes * self.last_audience();
        let is_streaming = was_renewed
            || self.lane.messages_since_tick * writes >= STREAM_MESSAGES
            || self.lane.bytes_since_tick * writes >= STREAM_BYTES;
        self.lane.bytes_last_tick = self.lane.bytes_since_tick;
        self.open_lane(now);
        // A sender with many lanes can spend whole ticks writing the others.
        self.lane.slow_ticks = if is_streaming { 0 } else { self.lane.slow_ticks + 1 };
        if self.lane.slow_ticks > (lanes / MANY_LANES).min(MOST_SLOW_TICKS) {
            self.shut_lane();
        }
    }

    pub(super) fn commit(&mut self) {
        if self.is_open()
            && let Some((bytes, messages)) = self.lane.drain.as_mut().and_then(Drain::take)
        {
            self.lane.messages_since_tick += messages;
            self.lane.bytes_since_tick += bytes.len();
            self.accept_segment(self.lane.target, Segment { bytes, messages });
        }
    }
}
