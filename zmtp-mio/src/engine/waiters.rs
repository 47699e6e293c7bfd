//! What a call can wait for, and who is waiting. A blocked thread and a task are both a `Waker`.

use std::{mem, task::Waker, time::Instant};

use smallvec::SmallVec;

use super::{LinkId, Phase, State};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Another message can be accepted for sending.
    Room,
    Message,
    /// A message, and room for the reply to it.
    Request,
    /// Everything accepted has been written.
    Flushed,
    Writable(LinkId),
    Peers(usize),
    Subscribers(usize),
    Closed,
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
pub(super) struct Waiters {
    /// At most one for each side and kind of goal.
    waiting: SmallVec<[Wait; 2]>,
    woken: SmallVec<[Waker; 2]>,
    interrupted: [bool; 2],
}

struct Wait {
    side: Side,
    goal: Goal,
    waker: Waker,
    deadline: Option<Instant>,
}

impl Waiters {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.waiting.iter().filter_map(|waiter| waiter.deadline).min()
    }

    pub(super) fn expire(&mut self, now: Instant) {
        self.wake_where(|waiter| waiter.deadline.is_some_and(|at| at <= now));
    }

    fn wake_where(&mut self, is_due: impl Fn(&Wait) -> bool) {
        while let Some(at) = self.waiting.iter().position(&is_due) {
            self.woken.push(self.waiting.swap_remove(at).waker);
        }
    }
}

impl State {
    pub(crate) fn has_reached(&self, goal: Goal) -> Result<bool> {
        if goal != Goal::Closed {
            self.check_open()?;
        }
        Ok(match goal {
            Goal::Room => self.has_room(),
            Goal::Message if self.inbox.is_empty() => {
                return self.asking.check_awaited().map(|()| false);
            }
            Goal::Message => true,
            Goal::Request => !self.inbox.is_empty() && self.has_room(),
            Goal::Flushed => self.is_flushed(),
            Goal::Writable(id) => self.links.get(id).is_none_or(|link| !link.is_blocked()),
            Goal::Peers(count) => self.peers.len() >= count,
            Goal::Subscribers(count) => self.publishing.has_settled_with(count),
            Goal::Closed => matches!(self.phase, Phase::Closed(_)),
        })
    }

    /// Arranges a wake-up for when `goal` is reached, unless this side has been interrupted.
    pub(crate) fn wait_for(&mut self, side: Side, goal: Goal, wakeup: Wakeup<'_>) -> Result<()> {
        if self.take_interrupt(side) {
            return Err(Error::Interrupted);
        }
        let is_same = |old: &Wait| {
            old.side == side && mem::discriminant(&old.goal) == mem::discriminant(&goal)
        };
        // The last reference to a task must not be dropped under the lock, so it is woken instead.
        self.waiters.wake_where(|old| is_same(old) && !old.waker.will_wake(wakeup.waker));
        let waiter = Wait { side, goal, waker: wakeup.waker.clone(), deadline: wakeup.deadline };
        self.waiters.waiting.retain(|old| !is_same(old));
        self.waiters.waiting.push(waiter);
        Ok(())
    }

    pub(crate) fn interrupt(&mut self, side: Side) {
        self.waiters.interrupted[side as usize] = true;
        self.waiters.wake_where(|waiter| waiter.side == side);
    }

    pub(crate) fn take_interrupt(&mut self, side: Side) -> bool {
        mem::take(&mut self.waiters.interrupted[side as usize])
    }

    pub(super) fn take_woken(&mut self) -> SmallVec<[Waker; 2]> {
        let is_over =
            |state: &Self, waiter: &Wait| !matches!(state.has_reached(waiter.goal), Ok(false));
        while let Some(at) = self.waiters.waiting.iter().position(|waiter| is_over(self, waiter)) {
            let waiter = self.waiters.waiting.swap_remove(at);
            self.waiters.woken.push(waiter.waker);
        }
        if !self.reporter.woken.is_empty() {
            self.waiters.woken.extend(self.reporter.woken.drain(..));
        }
        mem::take(&mut self.waiters.woken)
    }
}
