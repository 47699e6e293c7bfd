//! When a message is written. The whole policy is here, and is given the time.
//!
//! A send call encodes its message into the socket's *stage*, a buffer that another thread can read
//! meanwhile. [`Pace`] then says who flushes the stage: the sender at once, the reactor at once, or
//! a 1 ms timer. While the timer keeps running, the socket is *streaming*, and its sender appends
//! without taking the lock.

mod gate;
pub(crate) mod pace;

use std::{mem, sync::Arc, time::Instant};

use zmtp_core::socket::{Encoded, Settings, Target};

pub(crate) use self::{
    gate::Gate,
    pace::{Pace, Tempo},
};
use crate::{
    reactor::TICK,
    tally::{Job, Tally},
    transport::SEGMENT,
    unchecked::stage::{self, Appender, Drain, Spares},
};

const SMALLEST_STAGE: usize = 1024;
pub(crate) const STAGE: usize = SEGMENT;

/// A sender that fills stages quickly gains a fifth from this size.
const LARGE_STAGE: usize = 4 * STAGE;

/// A socket goes on streaming while a tick sees this many messages or bytes, shared among the
/// context's streaming sockets and the peers that it writes to.
const STREAM_MESSAGES: usize = 200;
const STREAM_BYTES: usize = 32 * 1024;

/// With more streaming sockets than this, a write for each would take much of a tick, so they tick
/// half as often.
const MANY_STREAMS: usize = 32;
const MOST_SLOW_TICKS: usize = 8;

/// The shared end of a socket's stage, and its timer.
pub(crate) struct Batcher {
    drain: Option<Drain>,
    /// Where the staged messages go.
    target: Target,
    usual_size: usize,
    /// Larger stages would overshoot a small queue, and fall out of the cache while being sealed.
    may_grow: bool,
    /// The context's streaming sockets.
    streams: Arc<Tally>,
    stream: Option<Stream>,
    /// When to flush what a sender has left for a later send that may never come.
    flush_by: Option<Instant>,
}

struct Stream {
    next_tick: Instant,
    spares: Arc<Spares>,
    this_tick: Traffic,
    bytes_last_tick: usize,
    slow_ticks: usize,
    _job: Job,
}

#[derive(Default)]
struct Traffic {
    messages: usize,
    bytes: usize,
    has_filled_stage: bool,
}

impl Batcher {
    pub(crate) fn new(settings: &Settings, streams: Arc<Tally>) -> Self {
        let limit = settings.queue_limit;
        Self {
            drain: None,
            target: Target::default(),
            usual_size: limit.clamp(SMALLEST_STAGE, STAGE),
            may_grow: limit >= 16 * LARGE_STAGE && !settings.connection.mechanism.encrypts(),
            streams,
            stream: None,
            flush_by: None,
        }
    }

    pub(crate) fn target(&self) -> Target {
        self.target
    }

    /// The stage must have been emptied.
    pub(crate) fn set_target(&mut self, target: Target) {
        self.target = target;
    }

    /// The messages that were staged since the last call.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Encoded> {
        let (bytes, messages) = self.drain.as_mut()?.take()?;
        if let Some(Stream { this_tick, .. }) = &mut self.stream {
            this_tick.messages += messages;
            this_tick.bytes += bytes.len();
        }
        Some(Encoded::new(bytes, messages))
    }

    /// The size that the next stage will have.
    pub(crate) fn stage_size(&self) -> usize {
        let is_fast = |it: &Stream| it.bytes_last_tick.max(it.this_tick.bytes) > LARGE_STAGE;
        if self.may_grow && self.stream.as_ref().is_some_and(is_fast) {
            LARGE_STAGE
        } else {
            self.usual_size
        }
    }

    /// Replaces a stage that has been emptied.
    pub(crate) fn renew(&mut self, size: usize) -> Appender {
        // Freed first, so that its memory is reused while it is still in the cache.
        self.drain = None;
        let spares = self.stream.as_mut().map(|stream| {
            stream.this_tick.has_filled_stage = true;
            Arc::downgrade(&stream.spares)
        });
        let (appender, drain) = stage::chunk(size as u32, spares.unwrap_or_default());
        self.drain = Some(drain);
        appender
    }

    pub(crate) fn flush_within_tick(&mut self, now: Instant) {
        self.flush_by.get_or_insert(now + TICK);
    }

    pub(crate) fn is_streaming(&self) -> bool {
        self.stream.is_some()
    }

    pub(crate) fn start_streaming(&mut self, now: Instant) {
        let _job = self.streams.start();
        let (next_tick, (spares, this_tick)) =
            (next_tick(now, self.streams.count()), Default::default());
        self.stream =
            Some(Stream { next_tick, spares, this_tick, bytes_last_tick: 0, slow_ticks: 0, _job });
    }

    pub(crate) fn stop_streaming(&mut self) {
        self.stream = None;
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.stream.as_ref().map(|stream| stream.next_tick).or(self.flush_by)
    }

    /// Whether the tick that is due should flush. A sender that fills stages is left to route them,
    /// with its cache warm. Its last messages can wait for one more tick, unless ticks are rarer.
    pub(crate) fn should_tick_flush(&self) -> bool {
        self.stream.as_ref().is_none_or(|stream| !stream.this_tick.has_filled_stage)
            || self.streams.count() > MANY_STREAMS
    }

    /// Ends a tick, and returns whether a stream has dried up. `audience` is the number of peers
    /// that a message goes to.
    pub(crate) fn end_tick(&mut self, now: Instant, audience: usize) -> bool {
        self.flush_by = None;
        let Some(stream) = &mut self.stream else {
            return false;
        };
        let (traffic, streams) = (mem::take(&mut stream.this_tick), self.streams.count());
        let is_flowing = traffic.has_filled_stage
            || traffic.messages * streams * audience >= STREAM_MESSAGES
            || traffic.bytes * streams * audience >= STREAM_BYTES;
        (stream.next_tick, stream.bytes_last_tick) = (next_tick(now, streams), traffic.bytes);
        // A sender with many sockets can spend whole ticks writing the others.
        stream.slow_ticks = if is_flowing { 0 } else { stream.slow_ticks + 1 };
        stream.slow_ticks > (streams / MANY_STREAMS).min(MOST_SLOW_TICKS)
    }
}

fn next_tick(now: Instant, streams: usize) -> Instant {
    now + if streams > MANY_STREAMS { 2 * TICK } else { TICK }
}
