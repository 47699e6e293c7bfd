//! A caller's end of the stage. In a stream, sending is an append: no lock, clock or system call.

use std::{
    io::IoSlice,
    time::{Duration, Instant},
};

use bytes::Bytes;
use zmtp_core::{
    SocketType,
    pattern::{RoutingId, Subscription},
};

use super::{
    handle::Port,
    out_of_line,
    outgoing::Outgoing,
    pace::{self, Pace, Tempo},
    wait::{self, Patience, Waiter},
};
use crate::{
    Error, Options, Result, WhenFull,
    engine::{Goal, Segment, State, Target, Through, Wakeup},
    transport::SEGMENT,
    unchecked::stage::Appender,
};

/// A sender that fills stages quickly gains a fifth from the larger size.
const STAGE: usize = SEGMENT;
const TORRENT_STAGE: usize = 4 * STAGE;

const SMALLEST_STAGE: usize = 1024;

/// A blocking send of more bytes than this waits a while for the kernel to take them, rather than
/// copy them: behind one copy, each later message would have to be copied too.
const WORTH_WAITING: usize = 2 * STAGE;

/// How long it waits: many times what the copy would take.
fn patience_for(bytes: usize) -> Duration {
    Duration::from_nanos(4 * bytes as u64).min(Duration::from_millis(250))
}

#[derive(Default)]
pub(super) struct Writer {
    appender: Option<Appender>,
    /// The lane is open and there was room, when we last held the lock.
    is_streaming: bool,
    pace: Pace,
    target: Target,
    /// The routing id that `target` was found by.
    target_id: Option<RoutingId>,

    queue_limit: usize,
    /// Whether messages may wait in the stage for others to join them.
    batches: bool,
    /// Larger stages would overshoot a small queue, and fall out of the cache while being sealed.
    takes_torrents: bool,
    waits_for_peers: bool,
}

/// The parts of a handle that sending needs, so that a received message can stay borrowed.
pub(super) struct Sending<'a> {
    pub(super) writer: &'a mut Writer,
    pub(super) port: &'a Port,
    /// Present if the call may block.
    pub(super) waiter: Option<&'a mut Waiter>,
}

#[derive(Clone, Copy)]
enum Recipient<'a> {
    Known(Target),
    Named(&'a [u8]),
}

impl Writer {
    pub(super) fn new(socket_type: SocketType, options: &Options) -> Self {
        let batches = !options.conflate && socket_type != SocketType::Req;
        let takes_torrents =
            options.queue_limit >= 16 * TORRENT_STAGE && !options.security.mechanism.encrypts();
        let waits_for_peers = !options.conflate && options.when_full == WhenFull::Wait;
        Self {
            queue_limit: options.queue_limit,
            batches,
            takes_torrents,
            waits_for_peers,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn is_streaming(&self) -> bool {
        self.is_streaming
    }

    /// Whether messages can be sent by the segment, without a look at each.
    pub(super) fn takes_segments(&self, socket_type: SocketType) -> bool {
        self.batches && !matches!(socket_type, SocketType::XSub | SocketType::Router)
    }

    pub(super) fn forget_room(&mut self) {
        self.is_streaming = false;
    }

    #[cold]
    fn flush_behind_shut_gate(&mut self, port: &Port) -> Result<()> {
        self.is_streaming = false;
        let mut state = port.engine.lock();
        state.flush();
        if state.refuse_staged() { Err(Error::Closed) } else { Ok(()) }
    }

    fn note_room(&mut self, state: &State) {
        self.is_streaming =
            state.is_lane_open() && matches!(state.has_reached(Goal::Room), Ok(true));
    }

    fn stage_size(&self, state: &State) -> usize {
        if self.takes_torrents && state.bytes_per_tick() > TORRENT_STAGE {
            return TORRENT_STAGE;
        }
        self.queue_limit.clamp(SMALLEST_STAGE, STAGE)
    }

    #[inline(always)]
    fn append(&mut self, message: &Outgoing<'_, impl AsRef<[u8]>>) -> bool {
        self.appender.as_mut().is_some_and(
            #[inline(always)]
            |appender| {
                appender.append(
                    #[inline(always)]
                    |draft| message.write_to(draft),
                )
            },
        )
    }
}

/// None of these waits for room; the caller has done that.
impl Sending<'_> {
    /// Sends to the peers that the pattern picks.
    #[inline(always)]
    pub(super) fn send(
        self,
        socket_type: SocketType,
        message: Outgoing<'_, impl AsRef<[u8]>>,
    ) -> Result<()> {
        if socket_type == SocketType::XSub
            && let (first, is_alone) = message.first_frame()
            && let Some(change) = Subscription::from_frame(first)
        {
            if is_alone {
                return self.port.engine.lock().subscribe(change);
            }
            self.port.engine.lock().record_subscription(change)?;
        }
        self.append_or_write(true, Recipient::Known(Target::ByPattern), message)
    }

    /// Sends encoded messages to the peers that the pattern picks, without a copy.
    pub(super) fn send_segment(self, segment: Segment) -> Result<()> {
        let mut state = self.port.engine.lock();
        state.check_open()?;
        state.accept_unstaged(Target::ByPattern, segment);
        self.writer.note_room(&state);
        Ok(())
    }

    /// Sends to the peer with this routing id.
    #[inline(always)]
    pub(super) fn send_to_id(
        self,
        id: &[u8],
        message: Outgoing<'_, impl AsRef<[u8]>>,
    ) -> Result<()> {
        // The gate shuts when any peer leaves, so an open one vouches for the last id.
        let is_same =
            self.writer.target_id.as_ref().is_some_and(|last| is_same_id(last.as_ref(), id));
        let is_aimed = is_same && self.port.engine.gate.is_still_open();
        self.append_or_write(is_aimed, Recipient::Named(id), message)
    }

    #[inline(always)]
    pub(super) fn send_to(
        self,
        target: Target,
        message: Outgoing<'_, impl AsRef<[u8]>>,
    ) -> Result<()> {
        let is_aimed = self.writer.target == target;
        self.append_or_write(is_aimed, Recipient::Known(target), message)
    }

    /// `is_aimed` says whether what is staged goes to this message's recipient.
    #[inline(always)]
    fn append_or_write(
        self,
        is_aimed: bool,
        to: Recipient<'_>,
        message: Outgoing<'_, impl AsRef<[u8]>>,
    ) -> Result<()> {
        let (Self { writer, port, waiter }, Outgoing { encoded: [first, second], frames }) =
            (self, message);
        if is_aimed
            && writer.is_streaming
            && writer.append(&Outgoing { encoded: [first, second], frames })
        {
            if port.engine.gate.is_still_open() {
                return Ok(());
            }
            return writer.flush_behind_shut_gate(port);
        }

        out_of_line(move || {
            Self { writer, port, waiter }.write(to, &Outgoing { encoded: [first, second], frames })
        })
    }

    fn write(self, to: Recipient<'_>, message: &Outgoing<'_, impl AsRef<[u8]>>) -> Result<()> {
        let (writer, engine) = (&mut *self.writer, &self.port.engine);
        let mut state = engine.lock();
        state.check_open()?;
        let target = match to {
            Recipient::Known(target) => target,
            Recipient::Named(id) => {
                let link = state.find_peer(id).ok_or_else(|| Error::UnknownPeer(id.into()))?;
                writer.target_id = RoutingId::new(id).ok();
                Target::Link(link)
            }
        };
        state.retarget(target);
        writer.target = target;
        let (size, stage_size) = (message.size(), writer.stage_size(&state));
        let tempo =
            (!state.is_lane_open()).then(|| writer.pace.classify(size, state.last_audience()));
        if size > stage_size / 2 {
            drop(state);
            let sent =
                message.with_slices(|slices| self.write_large(message.first_frame().0, slices));
            pace::returning();
            return sent;
        }
        if !writer.append(message) {
            writer.appender = None;
            writer.appender = Some(state.renew_stage(stage_size));
            assert!(writer.append(message), "a frame grew while it was being sent");
        }
        let is_due = !writer.batches || tempo == Some(Tempo::Due);
        match tempo {
            _ if is_due => state.flush(),
            Some(Tempo::Steady) => state.flush_within_tick(),
            Some(Tempo::Stream) => {
                state.open_lane(Instant::now());
                engine.gate.open();
                state.nudge();
            }
            Some(_) => state.nudge(),
            None => {}
        }
        if !is_due && tempo.is_some() {
            wait::flush_before_waiting(engine);
        }
        writer.note_room(&state);
        drop(state);
        match is_due {
            true => writer.pace.wrote(),
            false => _ = pace::returning(),
        }
        Ok(())
    }

    /// Writes straight from the caller's memory as far as the kernel takes it, and copies the rest.
    fn write_large(mut self, first_frame: &[u8], mut slices: &mut [IoSlice<'_>]) -> Result<()> {
        let (engine, target, size) = (&self.port.engine, self.writer.target, total_len(slices));
        if size <= WORTH_WAITING || !self.writer.waits_for_peers {
            self.waiter = None;
        }
        if self.waiter.is_some() && engine.lock().peer_count() == 1 {
            self.wait_rather_than_copy(Goal::Flushed, size);
        }

        let mut state = engine.lock();
        state.check_open()?;
        state.flush();
        let Some(link) = state.sole_recipient(target, first_frame) else {
            state.accept_unstaged(target, Segment { bytes: concatenate(slices), messages: 1 });
            self.writer.note_room(&state);
            return Ok(());
        };
        while state.write_through(link, &mut slices) == Through::Stopped {
            if self.waiter.is_none() || !state.is_lent(link) {
                state.queue_rest(link, concatenate(slices));
                break;
            }
            drop(state);
            self.wait_rather_than_copy(Goal::Writable(link), size);
            state = engine.lock();
        }
        self.writer.note_room(&state);
        Ok(())
    }

    /// Waits a while for `goal` if the call may block. After one wait in vain, it may not.
    fn wait_rather_than_copy(&mut self, goal: Goal, size: usize) {
        let (port, Some(waiter)) = (self.port, &mut self.waiter) else {
            return;
        };
        let check = |wakeup: Option<Wakeup<'_>>| port.check(goal, wakeup, None);
        let Err(error) = waiter.block(Patience::For(patience_for(size)), goal, check) else {
            return;
        };
        self.waiter = None;
        // This send is past the point of failing, so the interrupt is for the next call.
        if let Error::Interrupted = error {
            port.engine.lock().interrupt(port.side);
        }
    }
}

/// `==` would call `memcmp`, which costs more than comparing the five bytes of a usual id.
#[inline(always)]
fn is_same_id(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

fn total_len(slices: &[IoSlice<'_>]) -> usize {
    slices.iter().map(|slice| slice.len()).sum()
}

fn concatenate(slices: &[IoSlice<'_>]) -> Bytes {
    let mut bytes = Vec::with_capacity(total_len(slices));
    slices.iter().for_each(|slice| bytes.extend_from_slice(slice));
    bytes.into()
}
