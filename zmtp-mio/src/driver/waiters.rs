//! What a call can wait for, and who is waiting. A blocked thread and a task are both a `Waker`.

use std::{mem, task::Waker, time::Instant};

use smallvec::SmallVec;
use zmtp_core::socket::{PeerId, ReplyStatus, Socket, Target};

use crate::{Error, Result};

pub(super) type Wakers = SmallVec<[Waker; 2]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The call can go on at once.
    Nothing,
    /// Another message can be accepted for sending.
    Room(Target),
    Message,
    /// Everything accepted has been written.
    Written,
    /// The same, and the process could exit without losing any of it.
    Flushed,
    Writable(PeerId),
    Peers(usize),
    Subscribers(usize),
    Closed,
}

impl Goal {
    pub(crate) const ROOM: Self = Self::Room(Target::ByPattern);

    /// An error means that waiting would be in vain.
    pub(crate) fn is_reached(self, socket: &Socket) -> Result<bool> {
        Ok(match self {
            Self::Closed => socket.close_outcome().is_some(),
            _ if !socket.is_open() => return Err(Error::Closed),
            Self::Nothing => true,
            Self::Room(target) => socket.has_room(target),
            Self::Message if socket.has_messages() => true,
            Self::Message => match socket.reply_status() {
                ReplyStatus::Awaited => false,
                ReplyStatus::Lost => return Err(Error::ReplyLost),
                ReplyStatus::Answered => return Err(Error::AlreadyAnswered),
            },
            Self::Written => socket.is_written(),
            Self::Flushed => socket.is_flushed(),
            Self::Writable(id) => socket.is_writable(id),
            Self::Peers(count) => socket.peer_count() >= count,
            Self::Subscribers(count) => socket.subscriber_count() >= count && socket.is_settled(),
        })
    }
}

/// Tells a socket's two halves apart. A whole socket is the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    First,
    Second,
}

/// Whom to wake when a goal is reached, or at the deadline.
#[derive(Clone, Copy)]
pub(crate) struct Wakeup<'a> {
    pub(crate) waker: &'a Waker,
    pub(crate) deadline: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Waiters {
    /// At most one for each side and kind of goal.
    waiting: SmallVec<[Wait; 2]>,
    woken: Wakers,
    interrupted: [bool; 2],
}

struct Wait {
    side: Side,
    goal: Goal,
    waker: Waker,
    deadline: Option<Instant>,
}

impl Waiters {
    /// Arranges a wake-up for when `goal` is reached, unless this side has been interrupted.
    pub(crate) fn add(&mut self, side: Side, goal: Goal, wakeup: Wakeup<'_>) -> Result<()> {
        if self.take_interrupt(side) {
            return Err(Error::Interrupted);
        }
        let is_same = |old: &Wait| {
            old.side == side && mem::discriminant(&old.goal) == mem::discriminant(&goal)
        };
        // The last reference to a task must not be dropped under the lock, so it is woken instead.
        self.wake_where(|old| is_same(old) && !old.waker.will_wake(wakeup.waker));
        let waiter = Wait { side, goal, waker: wakeup.waker.clone(), deadline: wakeup.deadline };
        self.waiting.retain(|old| !is_same(old));
        self.waiting.push(waiter);
        Ok(())
    }

    pub(crate) fn interrupt(&mut self, side: Side) {
        self.interrupted[side as usize] = true;
        self.wake_where(|waiter| waiter.side == side);
    }

    pub(crate) fn take_interrupt(&mut self, side: Side) -> bool {
        mem::take(&mut self.interrupted[side as usize])
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.waiting.iter().filter_map(|waiter| waiter.deadline).min()
    }

    pub(super) fn expire(&mut self, now: Instant) {
        self.wake_where(|waiter| waiter.deadline.is_some_and(|at| at <= now));
    }

    /// Takes out those whose wait is over.
    pub(super) fn take_woken(&mut self, socket: &Socket) -> Wakers {
        self.wake_where(|waiter| !matches!(waiter.goal.is_reached(socket), Ok(false)));
        mem::take(&mut self.woken)
    }

    fn wake_where(&mut self, is_due: impl Fn(&Wait) -> bool) {
        while let Some(at) = self.waiting.iter().position(&is_due) {
            self.woken.push(self.waiting.swap_remove(at).waker);
        }
    }
}
