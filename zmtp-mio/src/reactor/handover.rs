//! Who waits on the poller: a blocked caller if there is one, and otherwise the background thread.
//!
//! The thread that holds the poller is the *leader*, and does the I/O of every socket. Other blocked
//! callers are *followers*, parked until their wait is over or the poller is offered to them. Async
//! *tasks* cannot lead, so while any are waiting, some thread must.
//!
//! # Why no wake-up is lost
//!
//! 1. A [`Parker`]'s notification is a flag that stays set. Its thread checks the flag under the
//!    parker's lock before it parks or polls, and says there which it will do. A notifier sets the
//!    flag and then takes that lock, so it is either seen or knows how to wake the thread. Waking a
//!    poll is sticky: done before the poll starts, it ends that poll.
//! 2. A caller becomes a follower under the same lock as it finds the poller gone. Whoever returns
//!    the poller, or stops following while it is free, calls `pass_on` under that lock. So the poller
//!    is never free while all followers are parked without an offer.
//! 3. With no followers, `pass_on` wakes the background thread if a task waits, if work is urgent,
//!    or if it sleeps without a timeout, which it does only while a caller leads. So a free poller
//!    is taken at once if anyone depends on it, and within a [`TICK`] otherwise.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::Wake,
    time::{Duration, Instant},
};

use crate::sync::{AtomicBool, Condvar, Mutex, MutexGuard, Ordering, lock, wait};

/// How often the background thread looks in while callers do the I/O.
pub(crate) const TICK: Duration = Duration::from_millis(1);

/// After a caller has led for this many ticks in one wait, the background thread stops ticking.
const TICKS_BEFORE_SLEEP: u32 = 3;

/// The source of events that is handed from thread to thread.
pub(crate) trait EventLoop {
    /// Collects events, waiting for the first until the timeout or a [`WakePoll`].
    fn poll(&mut self, timeout: Option<Duration>);

    /// Handles collected events until there are none left, or `enough` says so.
    fn dispatch(&mut self, enough: &dyn Fn() -> bool);
}

/// Ends the current or the next [`EventLoop::poll`].
pub(crate) type WakePoll = Arc<dyn Fn() + Send + Sync>;

pub(crate) struct Handover<P> {
    state: Mutex<State<P>>,
    background_wakeup: Condvar,
    /// Whether a caller has wanted the poller since the background thread last looked. Only speed
    /// depends on it.
    callers_active: AtomicBool,
    wake_poll: WakePoll,
}

struct State<P> {
    poller: Option<P>,
    followers: VecDeque<Arc<Parker>>,
    tasks: usize,
    background: Background,
    urgent: bool,
    stopped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Background {
    /// It will look at the state again without being told to.
    Busy,
    /// It leads, and may be waiting on the poller.
    Leading,
    Ticking,
    Asleep,
}

impl<P: EventLoop> Handover<P> {
    pub(crate) fn new(poller: P, wake_poll: WakePoll) -> Self {
        let state = State {
            poller: Some(poller),
            followers: VecDeque::new(),
            tasks: 0,
            background: Background::Busy,
            urgent: false,
            stopped: false,
        };
        let callers_active = AtomicBool::new(false);
        Self {
            state: Mutex::new(state),
            background_wakeup: Condvar::new(),
            callers_active,
            wake_poll,
        }
    }

    pub(crate) fn parker(&self) -> Arc<Parker> {
        Arc::new(Parker {
            notified: AtomicBool::new(false),
            activity: Mutex::new(Activity::Running),
            wakeup: Condvar::new(),
            wake_poll: self.wake_poll.clone(),
        })
    }

    /// Leads or follows until `parker` is notified or the deadline has passed.
    pub(crate) fn block(&self, parker: &Arc<Parker>, deadline: Option<Instant>) {
        let remaining = || deadline.map(|at| at.saturating_duration_since(Instant::now()));
        let is_over = || parker.is_notified() || remaining() == Some(Duration::ZERO);
        let mut state = lock(&self.state);
        loop {
            self.callers_active.store(true, Ordering::Relaxed);
            if let Some(poller) = state.poller.take() {
                drop(state);
                let mut lead = Lead { handover: self, poller: Some(poller) };
                loop {
                    parker.while_polling(|| lead.poller().poll(remaining()));
                    lead.poller().dispatch(&|| parker.is_notified());
                    if is_over() {
                        self.callers_active.store(true, Ordering::Relaxed);
                        return;
                    }
                }
            }
            state.followers.push_back(parker.clone());
            if state.background == Background::Leading && state.tasks == 0 {
                (self.wake_poll)();
            }
            drop(state);
            parker.park(remaining());
            state = lock(&self.state);
            state.followers.retain(|follower| !Arc::ptr_eq(follower, parker));
            if is_over() {
                return self.pass_on(&mut state);
            }
        }
    }

    /// Handles the events that are ready now, unless another thread leads and so does it anyway.
    pub(crate) fn try_turn(&self, enough: &dyn Fn() -> bool) {
        self.callers_active.store(true, Ordering::Relaxed);
        let Some(poller) = lock(&self.state).poller.take() else {
            return;
        };
        let mut lead = Lead { handover: self, poller: Some(poller) };
        lead.poller().poll(Some(Duration::ZERO));
        lead.poller().dispatch(enough);
    }

    /// Sees to it that a turn starts soon, rather than at the next tick.
    pub(crate) fn hurry(&self) {
        let mut state = lock(&self.state);
        state.urgent = true;
        self.pass_on(&mut state);
    }

    /// Until the matching [`remove_task`](Self::remove_task), some thread leads at all times.
    pub(crate) fn add_task(&self) {
        let mut state = lock(&self.state);
        state.tasks += 1;
        self.pass_on(&mut state);
    }

    pub(crate) fn remove_task(&self) {
        lock(&self.state).tasks -= 1;
    }

    /// Ends [`run_background`](Self::run_background).
    pub(crate) fn stop(&self) {
        lock(&self.state).stopped = true;
        self.background_wakeup.notify_one();
        (self.wake_poll)();
    }

    pub(crate) fn run_background(&self) {
        let mut quiet_ticks = 0;
        let mut state = lock(&self.state);
        while !state.stopped {
            let quiet = !self.callers_active.swap(false, Ordering::Relaxed);
            quiet_ticks = if quiet { quiet_ticks + 1 } else { 0 };
            let mut rest = Background::Ticking;
            if state.poller.is_some() && state.followers.is_empty() {
                state = self.cover(state, quiet);
                quiet_ticks = 0;
            } else if state.poller.is_none() && quiet_ticks >= TICKS_BEFORE_SLEEP {
                rest = Background::Asleep;
            }
            let is_needed =
                state.poller.is_some() && state.followers.is_empty() && state.is_pressing();
            if !is_needed && !state.stopped {
                state.background = rest;
                state = wait(
                    &self.background_wakeup,
                    state,
                    (rest == Background::Ticking).then_some(TICK),
                );
                state.background = Background::Busy;
            }
        }
    }

    /// Takes one turn between callers' turns, or leads for as long as callers stay away.
    fn cover<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<P>>,
        quiet: bool,
    ) -> MutexGuard<'a, State<P>> {
        let mut lead = Lead { handover: self, poller: state.poller.take() };
        let mut settled = quiet || state.tasks > 0;
        loop {
            state.background = if settled { Background::Leading } else { Background::Busy };
            state.urgent = false;
            drop(state);
            lead.poller().poll((!settled).then_some(Duration::ZERO));
            lead.poller().dispatch(&|| false);
            state = lock(&self.state);
            let is_wanted =
                !state.followers.is_empty() || self.callers_active.load(Ordering::Relaxed);
            settled = state.tasks > 0 || settled && !is_wanted;
            if !settled || state.stopped {
                state.background = Background::Busy;
                state.poller = lead.poller.take();
                self.pass_on(&mut state);
                return state;
            }
        }
    }
}

impl<P> Handover<P> {
    fn pass_on(&self, state: &mut State<P>) {
        if state.poller.is_none() {
            return;
        }
        match (state.followers.front(), state.background) {
            (Some(follower), _) => follower.offer(),
            (None, Background::Busy | Background::Leading) => {}
            (None, Background::Ticking) if !state.is_pressing() => {}
            (None, Background::Ticking | Background::Asleep) => {
                state.background = Background::Busy;
                self.background_wakeup.notify_one();
            }
        }
    }
}

impl<P> State<P> {
    fn is_pressing(&self) -> bool {
        self.urgent || self.tasks > 0
    }
}

/// Returns the poller when dropped, also if a handler panics.
struct Lead<'a, P> {
    handover: &'a Handover<P>,
    poller: Option<P>,
}

impl<P> Lead<'_, P> {
    fn poller(&mut self) -> &mut P {
        self.poller.as_mut().expect("a leader holds the poller")
    }
}

impl<P> Drop for Lead<'_, P> {
    fn drop(&mut self) {
        if let Some(poller) = self.poller.take() {
            let mut state = lock(&self.handover.state);
            state.poller = Some(poller);
            self.handover.pass_on(&mut state);
        }
    }
}

/// Wakes one blocked caller, whether it leads or follows.
pub(crate) struct Parker {
    notified: AtomicBool,
    activity: Mutex<Activity>,
    wakeup: Condvar,
    wake_poll: WakePoll,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Running,
    /// The poller became free while this thread was a follower.
    Offered,
    Parked,
    Polling,
}

impl Parker {
    /// Forgets past notifications. Call it before checking what is being waited for.
    pub(crate) fn reset(&self) {
        self.notified.swap(false, Ordering::AcqRel);
    }

    pub(crate) fn is_notified(&self) -> bool {
        self.notified.load(Ordering::Acquire)
    }

    fn while_polling(&self, poll: impl FnOnce()) {
        let mut activity = lock(&self.activity);
        if !self.is_notified() {
            *activity = Activity::Polling;
            drop(activity);
            poll();
            *lock(&self.activity) = Activity::Running;
        }
    }

    fn park(&self, timeout: Option<Duration>) {
        let mut activity = lock(&self.activity);
        if !self.is_notified() && *activity != Activity::Offered {
            *activity = Activity::Parked;
            activity = wait(&self.wakeup, activity, timeout);
        }
        *activity = Activity::Running;
    }

    fn offer(&self) {
        if std::mem::replace(&mut *lock(&self.activity), Activity::Offered) == Activity::Parked {
            self.wakeup.notify_one();
        }
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.notified.store(true, Ordering::Release);
        let activity = *lock(&self.activity);
        match activity {
            Activity::Parked => self.wakeup.notify_one(),
            Activity::Polling => (self.wake_poll)(),
            Activity::Running | Activity::Offered => {}
        }
    }
}
