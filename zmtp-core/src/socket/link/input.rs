//! When a connection is read. Readiness is reported once, so what it has told us is kept here.

use crate::socket::Transfer;

/// No kernel holds more than this for one connection, so a peer that goes on is not followed.
const MAX_BUFFERED: usize = 64 << 20;

/// A shorter read counts as this long, which bounds their number too.
const SHORTEST_READ: usize = 4096;

#[derive(Default)]
pub(super) struct Input {
    state: State,
    /// The end of the stream has been signalled, so reading must go on until it is reached.
    is_end_near: bool,
    /// What has been read since the inbox was first found full with the end near.
    overrun: Option<usize>,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum State {
    /// The last read found no more, so the driver will say when there is more.
    #[default]
    Waiting,
    Due,
    /// All that has arrived is read now, whatever the limits.
    Draining {
        bytes_left: usize,
    },
    /// There may be more, which waits for the other connections' turns.
    Yielding,
    Yielded,
    /// The inbox is full.
    Paused,
    Ended,
}

/// How much more the inbox takes from a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::socket) enum Room {
    Some,
    /// Only the last of a stream, so that its sender's close need not wait for our application.
    ForTheEnd,
    None,
}

impl Input {
    pub(super) fn is_due(&self) -> bool {
        self.state == State::Due
    }

    pub(super) fn is_draining(&self) -> bool {
        matches!(self.state, State::Draining { .. })
    }

    pub(super) fn is_paused(&self) -> bool {
        self.state == State::Paused
    }

    pub(super) fn is_end_near(&self) -> bool {
        self.is_end_near
    }

    pub(super) fn on_readable(&mut self) {
        self.change(State::Waiting, State::Due);
    }

    pub(super) fn on_resume(&mut self) {
        self.change(State::Yielded, State::Due);
    }

    pub(super) fn on_hangup(&mut self) {
        self.is_end_near = true;
        self.on_readable();
        self.unpause();
    }

    pub(super) fn unpause(&mut self) -> bool {
        self.change(State::Paused, State::Yielding)
    }

    /// Reads once without having been told that there is anything, unless it is paused.
    pub(super) fn look(&mut self) {
        if matches!(self.state, State::Waiting | State::Yielding | State::Yielded) {
            self.state = State::Due;
        }
    }

    pub(super) fn drain(&mut self) {
        if self.state != State::Ended {
            self.state = State::Draining { bytes_left: MAX_BUFFERED };
        }
    }

    pub(super) fn stop_unless_draining(&mut self) {
        if !self.is_draining() {
            self.state = State::Ended;
        }
    }

    /// Whether the driver must now be asked to resume us.
    pub(super) fn take_yield(&mut self) -> bool {
        self.change(State::Yielding, State::Yielded)
    }

    /// Pauses a read that is due, unless there is room for it.
    pub(super) fn check_room(&mut self, room: Room) {
        let may_overrun = self.is_end_near && self.overrun < Some(MAX_BUFFERED);
        match room {
            Room::Some => {}
            Room::ForTheEnd if may_overrun => _ = self.overrun.get_or_insert(0),
            Room::ForTheEnd | Room::None => self.state = State::Paused,
        }
    }

    pub(super) fn on_read(&mut self, transfer: &Transfer) {
        let cost = match *transfer {
            Transfer::Moved(len) | Transfer::Drained(len) => len.max(SHORTEST_READ),
            _ => 0,
        };
        self.overrun = self.overrun.map(|bytes| bytes.saturating_add(cost));
        self.state = match (transfer, self.state) {
            (Transfer::Moved(0) | Transfer::Drained(0) | Transfer::Failed(_), _) => State::Ended,
            (Transfer::WouldBlock, _) => {
                // No end has arrived, so any signal of one was spurious.
                self.is_end_near = false;
                State::Waiting
            }
            (_, State::Draining { bytes_left }) if bytes_left > cost => {
                State::Draining { bytes_left: bytes_left - cost }
            }
            (Transfer::Drained(_), _) if !self.is_end_near => State::Waiting,
            _ => State::Yielding,
        };
    }

    fn change(&mut self, from: State, to: State) -> bool {
        let is_from = self.state == from;
        if is_from {
            self.state = to;
        }
        is_from
    }
}
