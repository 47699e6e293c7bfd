//! How a task waits. It cannot lead, so it takes one turn and leaves the rest to another thread.

use std::{
    task::{Context, Poll},
    time::Instant,
};

use super::{Waiter, flush_staged};
use crate::{
    Error, Result,
    batching::pace,
    driver::{Goal, Wakeup},
    reactor::LeaderNeeded,
};

/// A call that keeps finding its goal reached lets other tasks run after this many.
const CALLS_PER_YIELD: u32 = 1024;

#[derive(Default)]
pub(super) struct Task {
    calls: u32,
    is_waiting: bool,
    /// Present while the task depends on another thread to lead.
    asleep: Option<LeaderNeeded>,
}

impl Waiter {
    #[inline(always)]
    pub(in crate::socket) fn may_keep_the_executor(&mut self) -> bool {
        self.task.calls += 1;
        self.task.calls < CALLS_PER_YIELD
    }

    #[inline]
    pub(in crate::socket) fn share_the_executor(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.may_keep_the_executor() {
            return Poll::Ready(());
        }
        self.task.calls = 0;
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// The async form of [`block`](Self::block). It spins by yielding to the executor.
    #[inline(never)]
    pub(in crate::socket) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        deadline: Option<Instant>,
        goal: Goal,
        check: impl FnMut(Option<Wakeup<'_>>) -> Result<bool>,
    ) -> Poll<Result<()>> {
        match self.look(cx, deadline, goal, check) {
            Ok(false) => Poll::Pending,
            outcome => {
                self.spin.succeed();
                (self.task.is_waiting, self.task.asleep) = (false, None);
                Poll::Ready(outcome.map(drop))
            }
        }
    }

    fn look(
        &mut self,
        cx: &mut Context<'_>,
        deadline: Option<Instant>,
        goal: Goal,
        mut check: impl FnMut(Option<Wakeup<'_>>) -> Result<bool>,
    ) -> Result<bool> {
        if check(None)? {
            return Ok(true);
        }
        flush_staged();
        if !std::mem::replace(&mut self.task.is_waiting, true) {
            pace::waited();
            self.spin.begin(goal);
        }
        self.reactor.handover.try_turn(&|| false);
        if check(None)? {
            return Ok(true);
        }
        if deadline.is_some_and(|at| at <= Instant::now()) {
            return Err(Error::TimedOut);
        }
        if self.spin.goes_on() {
            cx.waker().wake_by_ref();
            return Ok(false);
        }
        self.task.calls = 0;
        self.task.asleep.get_or_insert_with(|| self.reactor.need_leader());
        check(Some(Wakeup { waker: cx.waker(), deadline }))
    }
}
