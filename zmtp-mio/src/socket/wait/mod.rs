//! How a thread or a task waits for a check to pass.

mod spin;
#[cfg(feature = "async")]
mod task;

use std::{
    cell::RefCell,
    sync::{Arc, Weak},
    task::Waker,
    time::{Duration, Instant},
};

use self::spin::Spin;
use crate::{
    Error, Result,
    batching::pace,
    driver::{Driver, Goal, Wakeup},
    reactor::{LeaderNeeded, Parker, Reactor},
};

/// Any further sockets of one thread leave their last messages to the background thread.
const MAX_STAGING: usize = 64;

thread_local! {
    /// The sockets in whose stage this thread may have left messages.
    static STAGING: RefCell<Vec<Weak<Driver>>> = const { RefCell::new(Vec::new()) };
}

/// Has `driver` flushed before this thread next waits on any socket.
pub(super) fn flush_before_waiting(driver: &Arc<Driver>) {
    let _ = STAGING.try_with(|staging| {
        let Ok(mut staging) = staging.try_borrow_mut() else {
            return;
        };
        if !staging.iter().any(|known| known.as_ptr() == Arc::as_ptr(driver)) {
            staging.retain(|known| known.strong_count() > 0);
            if staging.len() < MAX_STAGING {
                staging.push(Arc::downgrade(driver));
            }
        }
    });
}

fn flush_staged() {
    let _ = STAGING.try_with(|staging| {
        let Ok(mut staging) = staging.try_borrow_mut() else {
            return;
        };
        staging.retain(|driver| {
            driver.upgrade().is_some_and(|driver| {
                let mut state = driver.lock();
                state.flush();
                state.staging().batcher().is_streaming()
            })
        });
    });
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    None,
    For(Duration),
}

impl Patience {
    pub(super) const FOREVER: Self = Self::For(Duration::MAX);

    #[inline]
    pub(super) fn deadline(self) -> Option<Instant> {
        match self {
            Self::None | Self::FOREVER => None,
            Self::For(timeout) => Instant::now().checked_add(timeout),
        }
    }

    /// What is left for the second of two waits that share a deadline.
    pub(super) fn left_until(deadline: Option<Instant>) -> Duration {
        deadline.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))
    }
}

pub(super) struct Waiter {
    reactor: Arc<Reactor>,
    parker: Arc<Parker>,
    spin: Spin,
    #[cfg(feature = "async")]
    task: task::Task,
}

impl Waiter {
    pub(super) fn new(reactor: &Arc<Reactor>, spin: Duration) -> Self {
        Self {
            reactor: reactor.clone(),
            parker: reactor.handover.parker(),
            spin: Spin::new(spin),
            #[cfg(feature = "async")]
            task: task::Task::default(),
        }
    }

    pub(super) fn another(&self) -> Self {
        Self::new(&self.reactor, self.spin.window)
    }

    pub(super) fn shares_context_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.reactor, &other.reactor)
    }

    /// A thread can lead only one context, so the others that it waits on need their background
    /// threads for as long as the result is held.
    pub(super) fn need_leaders_elsewhere<'a>(
        &self,
        waiters: impl Iterator<Item = &'a Self>,
    ) -> Vec<LeaderNeeded> {
        let foreign = waiters.filter(|other| !self.shares_context_with(other));
        foreign.map(|other| other.reactor.need_leader()).collect()
    }

    /// Blocks until `check` passes, doing the context's I/O meanwhile. `check` must arrange the
    /// wake-up that it is given, and `goal` says what kind of thing it looks for.
    pub(super) fn block(
        &mut self,
        patience: Patience,
        goal: Goal,
        mut check: impl FnMut(Option<Wakeup<'_>>) -> Result<bool>,
    ) -> Result<()> {
        if check(None)? {
            return Ok(());
        }
        let handover = &self.reactor.handover;
        flush_staged();
        if patience == Patience::None {
            handover.try_turn(&|| false);
            return if check(None)? { Ok(()) } else { Err(Error::WouldBlock) };
        }
        pace::waited();
        let (deadline, waker) = (patience.deadline(), Waker::from(self.parker.clone()));
        let has_expired = || deadline.is_some_and(|at| at <= Instant::now());
        self.spin.begin(goal);
        let mut is_last_look = false;
        loop {
            self.parker.reset();
            if check(Some(Wakeup { waker: &waker, deadline: None }))? {
                self.spin.succeed();
                return Ok(());
            }
            if is_last_look {
                return Err(Error::TimedOut);
            }
            while self.spin.goes_on() {
                handover.try_turn(&|| self.parker.is_notified());
                if self.parker.is_notified() || has_expired() {
                    break;
                }
            }
            if !self.parker.is_notified() {
                handover.block(&self.parker, deadline);
            }
            is_last_look = has_expired();
        }
    }
}
