//! A caller's end of the stage. In a stream, sending is an append: no lock, clock or system call.

use std::{
    io::IoSlice,
    time::{Duration, Instant},
};

use bytes::Bytes;
use zmtp_core::{
    SocketType,
    pattern::{RoutingId, Subscription},
    socket::{Encoded, IfFull, Settings, Target},
};

use super::{
    out_of_line,
    outgoing::Outgoing,
    port::Port,
    wait::{self, Patience, Waiter},
};
use crate::{
    Error, Result,
    batching::{Pace, STAGE, Tempo, pace},
    driver::{Goal, State, Wakeup},
    unchecked::stage::Appender,
};

/// A blocking send of more bytes than this waits a while for the kernel to take them, rather than
/// copy them: behind one copy, each later message would have to be copied too.
const WORTH_WAITING: usize = 2 * STAGE;

/// How long it waits: many times what the copy would take.
fn patience_for(bytes: usize) -> Duration {
    Duration::from_nanos(4 * bytes as u64).min(Duration::from_millis(250))
}

/// With other peers to serve, a wait for one is theirs too. This is the most for one message.
const LONGEST_SHARED_WAIT: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Writer {
    appender: Option<Appender>,
    room: KnownRoom,
    pace: Pace,
    target: Target,
    /// The routing id that `target` was found by.
    target_id: Option<(RoutingId, IfFull)>,
    /// Whether messages may wait in the stage for others to join them.
    batches: bool,
}

/// What there was room for when we last held the lock, if the socket was streaming then.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum KnownRoom {
    #[default]
    None,
    /// The last target, while another peer is behind.
    ForTarget,
    ForAny,
}

/// The parts of a handle that sending needs, so that a received message can stay borrowed.
pub(super) struct Sending<'a> {
    writer: &'a mut Writer,
    port: &'a Port,
    /// Present if the call may block.
    waiter: Option<&'a mut Waiter>,
}

#[derive(Clone, Copy)]
enum Recipient<'a> {
    Known(Target),
    Named(&'a [u8], IfFull),
}

impl Writer {
    pub(super) fn new(settings: &Settings) -> Self {
        let batches = !settings.conflate && settings.connection.socket_type != SocketType::Req;
        Self { batches, ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.room == KnownRoom::ForAny
    }

    /// What a message for the peer with this routing id has to wait for.
    #[inline(always)]
    pub(super) fn room_for(&self, id: &[u8], if_full: IfFull, port: &Port) -> Goal {
        if self.has_room()
            || self.room == KnownRoom::ForTarget && self.is_aimed_at(id, if_full, port)
        {
            return Goal::Nothing;
        }
        out_of_line(move || {
            let state = port.lock();
            let target = state.socket().find_peer(id).map(|peer| Target::Peer(peer, if_full));
            target
                .filter(|&target| !state.socket().has_room(target))
                .map_or(Goal::Nothing, Goal::Room)
        })
    }

    pub(super) fn batches(&self) -> bool {
        self.batches
    }

    pub(super) fn forget_room(&mut self) {
        self.room = KnownRoom::None;
    }

    /// The gate shuts when any peer leaves, so an open one vouches for the last id.
    #[inline(always)]
    fn is_aimed_at(&self, id: &[u8], if_full: IfFull, port: &Port) -> bool {
        self.target_id
            .as_ref()
            .is_some_and(|last| last.1 == if_full && is_same_id(last.0.as_ref(), id))
            && port.driver().gate().is_still_open()
    }

    #[cold]
    fn flush_behind_shut_gate(&mut self, port: &Port) -> Result<()> {
        self.forget_room();
        let mut state = port.lock();
        state.flush();
        // Only a socket that is closing leaves messages in the stage.
        state.staging().batcher().take().map_or(Ok(()), |_| Err(Error::Closed))
    }

    fn note_room(&mut self, state: &mut State) {
        let is_streaming = state.staging().batcher().is_streaming();
        let socket = state.socket();
        self.room = match self.target {
            _ if !is_streaming || !socket.is_open() => KnownRoom::None,
            Target::Peer(..) if socket.all_have_room() => KnownRoom::ForAny,
            Target::Peer(peer, _) if socket.has_room(Target::Peer(peer, IfFull::Refuse)) => {
                KnownRoom::ForTarget
            }
            Target::ByPattern if socket.has_room(Target::ByPattern) => KnownRoom::ForAny,
            _ => KnownRoom::None,
        };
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
impl<'a> Sending<'a> {
    #[inline(always)]
    pub(super) fn new(
        writer: &'a mut Writer,
        port: &'a Port,
        waiter: Option<&'a mut Waiter>,
    ) -> Self {
        Self { writer, port, waiter }
    }

    pub(super) fn port(&self) -> &'a Port {
        self.port
    }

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
                return self.port.subscribe(change, |socket| socket.subscribe(change));
            }
            self.port.subscribe(change, |socket| _ = socket.record_subscription(change))?;
        }
        self.append_or_write(true, Recipient::Known(Target::ByPattern), message)
    }

    /// Sends encoded messages to the peers that the pattern picks, without a copy.
    pub(super) fn send_encoded(self, messages: Encoded) -> Result<()> {
        let mut state = self.port.lock();
        state.check_open()?;
        state.commit();
        let (socket, now) = state.socket_now();
        socket.send(Target::ByPattern, messages, now);
        state.carry_out();
        self.writer.forget_room();
        Ok(())
    }

    /// Sends to the peer with this routing id.
    #[inline(always)]
    pub(super) fn send_to_id(
        self,
        id: &[u8],
        if_full: IfFull,
        message: Outgoing<'_, impl AsRef<[u8]>>,
    ) -> Result<()> {
        let is_aimed = self.writer.is_aimed_at(id, if_full, self.port);
        self.append_or_write(is_aimed, Recipient::Named(id, if_full), message)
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
            && writer.room != KnownRoom::None
            && writer.append(&Outgoing { encoded: [first, second], frames })
        {
            if port.driver().gate().is_still_open() {
                return Ok(());
            }
            return writer.flush_behind_shut_gate(port);
        }

        out_of_line(move || {
            Self { writer, port, waiter }.write(to, &Outgoing { encoded: [first, second], frames })
        })
    }

    fn write(self, to: Recipient<'_>, message: &Outgoing<'_, impl AsRef<[u8]>>) -> Result<()> {
        let (writer, driver) = (&mut *self.writer, self.port.driver());
        let mut state = driver.lock();
        state.check_open()?;
        writer.target = match to {
            Recipient::Known(target) => target,
            Recipient::Named(id, if_full) => {
                let peer =
                    state.socket().find_peer(id).ok_or_else(|| Error::UnknownPeer(id.into()))?;
                writer.target_id = RoutingId::new(id).ok().map(|id| (id, if_full));
                Target::Peer(peer, if_full)
            }
        };
        if state.staging().batcher().target() != writer.target {
            state.commit();
            state.staging().batcher().set_target(writer.target);
        }
        let (size, stage_size) = (message.size(), state.staging().batcher().stage_size());
        let tempo = (!state.staging().batcher().is_streaming())
            .then(|| writer.pace.classify(size, state.socket().last_audience(), state.instant()));
        if size > stage_size / 2 {
            drop(state);
            let sent =
                message.with_slices(|slices| self.write_large(message.first_frame().0, slices));
            pace::returning(Instant::now());
            return sent;
        }
        if !writer.append(message) {
            writer.appender = None;
            state.flush();
            writer.appender = Some(state.staging().batcher().renew(stage_size));
            assert!(writer.append(message), "a frame grew while it was being sent");
        }
        // The stream may have stopped since its tempo was left unasked.
        let is_unwatched = tempo.is_none() && !state.staging().batcher().is_streaming();
        let is_due = !writer.batches || tempo == Some(Tempo::Due) || is_unwatched;
        match tempo {
            _ if is_due => state.flush(),
            Some(Tempo::Steady) => {
                let now = state.instant();
                state.staging().batcher().flush_within_tick(now);
            }
            Some(Tempo::Stream) => {
                let now = state.instant();
                state.staging().start_streaming(now);
                state.flush_soon();
            }
            Some(_) => state.flush_soon(),
            None => {}
        }
        if !is_due && tempo.is_some() {
            wait::flush_before_waiting(driver);
        }
        state.carry_out();
        writer.note_room(&mut state);
        drop(state);
        match is_due {
            true => writer.pace.wrote(Instant::now()),
            false => pace::returning(Instant::now()),
        }
        Ok(())
    }

    /// Writes straight from the caller's memory as far as the kernel takes it, and copies the rest.
    fn write_large(mut self, first_frame: &[u8], mut slices: &mut [IoSlice<'_>]) -> Result<()> {
        let (driver, target, size) = (self.port.driver(), self.writer.target, total_len(slices));
        let mut state = driver.lock();
        let is_alone = state.socket().peer_count() == 1;
        if size <= WORTH_WAITING || !state.socket().settings().waits_for_peers() {
            self.waiter = None;
        }
        if self.waiter.is_some() && is_alone && !state.socket().is_written() {
            drop(state);
            self.wait_rather_than_copy(Goal::Written, patience_for(size));
            state = driver.lock();
        }
        state.check_open()?;
        state.flush();
        let (socket, now) = state.socket_now();
        if let Some(mut direct) = socket.start_direct(target, first_frame, size) {
            let mut until = None;
            while state.write_direct(&mut direct, &mut slices) && self.waiter.is_some() {
                // Another peer may have come meanwhile.
                if until.is_none() && state.socket().peer_count() > 1 {
                    until = Some(state.instant() + patience_for(size).min(LONGEST_SHARED_WAIT));
                }
                drop(state);
                let patience = patience_for(size).min(Patience::left_until(until));
                self.wait_rather_than_copy(Goal::Writable(direct.peer()), patience);
                state = driver.lock();
            }
            let (socket, now) = state.socket_now();
            socket.finish_direct(direct, concatenate(slices), now);
        } else {
            socket.send(target, Encoded::new(concatenate(slices), 1), now);
        }
        state.carry_out();
        self.writer.note_room(&mut state);
        Ok(())
    }

    /// Waits a while for `goal` if the call may block. After one wait in vain, it may not.
    fn wait_rather_than_copy(&mut self, goal: Goal, patience: Duration) {
        let (port, Some(waiter)) = (self.port, &mut self.waiter) else {
            return;
        };
        if patience.is_zero() {
            return self.waiter = None;
        }
        let check = |wakeup: Option<Wakeup<'_>>| port.check(goal, wakeup, None);
        let Err(error) = waiter.block(Patience::For(patience), goal, check) else {
            return;
        };
        self.waiter = None;
        // This send is past the point of failing, so the interrupt is for the next call.
        if let Error::Interrupted = error {
            port.interrupter().interrupt();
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
