//! The engine's end of the stage, where a sender leaves encoded messages without routing them.
//!
//! Whatever is staged is flushed by its sender, by a *nudge* that has the reactor do it at once, or,
//! while the lane is *open* to a stream, by a tick every millisecond.

use std::{mem, sync::Arc, time::Instant};

use super::{State, Target, backlog::Segment, services::Job};
use crate::{
    reactor::{Signal, TICK},
    unchecked::stage::{self, Appender, Drain, Spares},
};

/// A lane stays open while a tick sees its share, among the context's open lanes, of this many
/// messages or bytes.
const STREAM_MESSAGES: usize = 200;
const STREAM_BYTES: usize = 32 * 1024;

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
    is_nudged: bool,
}

impl Lane {
    pub(super) fn next_tick(&self) -> Option<Instant> {
        self.tick.as_ref().map(|&(at, _)| at)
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
        self.lane.drain = Some(drain);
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

    /// Returns false if a nudge was on its way already.
    pub(crate) fn nudge(&mut self) -> bool {
        if mem::replace(&mut self.lane.is_nudged, true) {
            return false;
        }
        self.alarm.notifier().post(Signal::Resume);
        self.services.reactor.handover.hurry();
        true
    }

    pub(crate) fn is_lane_open(&self) -> bool {
        self.lane.tick.is_some()
    }

    pub(crate) fn bytes_per_tick(&self) -> usize {
        self.lane.bytes_last_tick.max(self.lane.bytes_since_tick) * usize::from(self.is_lane_open())
    }

    /// Starts the ticks. The sender opens the gate.
    pub(crate) fn open_lane(&mut self, now: Instant) {
        (self.lane.messages_since_tick, self.lane.bytes_since_tick) = (0, 0);
        self.lane.spares.get_or_insert_default();
        self.lane.tick = Some((now + TICK, self.services.streaming.start()));
    }

    /// Flushes, and sends the sender back through the lock for its next message.
    pub(super) fn shut_lane(&mut self) {
        if self.is_lane_open() && self.engine.upgrade().is_none_or(|engine| engine.gate.shut()) {
            (self.lane.tick, self.lane.spares) = (None, None);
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
        self.flush();
        let lanes = self.services.streaming.count();
        let is_streaming = self.lane.messages_since_tick * lanes >= STREAM_MESSAGES
            || self.lane.bytes_since_tick * lanes >= STREAM_BYTES;
        self.lane.bytes_last_tick = self.lane.bytes_since_tick;
        self.open_lane(now);
        if !is_streaming {
            self.shut_lane();
        }
    }

    pub(super) fn commit(&mut self) {
        if self.check_open().is_ok()
            && let Some((bytes, messages)) = self.lane.drain.as_mut().and_then(Drain::take)
        {
            self.lane.messages_since_tick += messages;
            self.lane.bytes_since_tick += bytes.len();
            self.accept_segment(self.lane.target, Segment { bytes, messages });
        }
    }
}
