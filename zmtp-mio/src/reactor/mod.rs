//! One event loop for each context, run by whichever thread is free to. It knows nothing of ZMTP.

mod agenda;
mod handover;

use std::{
    cell::Cell,
    collections::VecDeque,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use mio::{Events, Poll, Registry, Token};

pub(crate) use self::{
    agenda::Signal,
    handover::{Parker, TICK},
};
use self::{
    agenda::{Agenda, WakeLeader},
    handover::{EventLoop, Handover, WakePoll},
};
use crate::sync::{Mutex, lock};

const WAKER: Token = Token(usize::MAX);

/// Some platforms cannot express a longer timeout.
const LONGEST_SLEEP: Duration = Duration::from_secs(20 * 60);

thread_local! {
    static IS_DISPATCHING: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Reactor {
    pub(crate) handover: Handover<MioLoop>,
    registry: Registry,
    shared: Arc<SharedAgenda>,
}

/// The part of the reactor that the leader shares with everyone else.
struct SharedAgenda {
    agenda: Mutex<Agenda>,
    wake_poll: WakePoll,
}

impl SharedAgenda {
    fn change(&self, change: impl FnOnce(&mut Agenda) -> WakeLeader) {
        let wake = change(&mut lock(&self.agenda));
        if wake == WakeLeader::Yes {
            (self.wake_poll)();
        }
    }
}

impl Reactor {
    pub(crate) fn new() -> io::Result<Arc<Self>> {
        let poll = Poll::new()?;
        let registry = poll.registry().try_clone()?;
        let waker = mio::Waker::new(&registry, WAKER)?;
        let wake_poll: WakePoll = Arc::new(move || {
            if let Err(error) = waker.wake() {
                tracing::error!(%error, "cannot wake the event loop");
            }
        });
        let shared =
            Arc::new(SharedAgenda { agenda: Mutex::default(), wake_poll: wake_poll.clone() });
        let driver = MioLoop {
            poll,
            events: Events::with_capacity(256),
            due: VecDeque::new(),
            shared: shared.clone(),
        };
        Ok(Arc::new(Self { handover: Handover::new(driver, wake_poll), registry, shared }))
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Has `handler` called for each signal until the result is dropped.
    pub(crate) fn add(&self, handler: impl Fn(Signal) + Send + Sync + 'static) -> Source {
        let token = lock(&self.shared.agenda).add(Arc::new(handler));
        Source { notifier: Notifier { shared: self.shared.clone(), token }, timer: None }
    }

    /// Until the result is dropped, some thread leads at all times.
    pub(crate) fn need_leader(self: &Arc<Self>) -> LeaderNeeded {
        self.handover.add_task();
        LeaderNeeded(self.clone())
    }

    /// Whether this thread is inside a handler, where waiting for the loop would wait for itself.
    pub(crate) fn is_dispatching() -> bool {
        IS_DISPATCHING.get()
    }
}

/// Held by a waiter that cannot lead: a task, or a thread that is blocked on another context.
pub(crate) struct LeaderNeeded(Arc<Reactor>);

impl Drop for LeaderNeeded {
    fn drop(&mut self) {
        self.0.handover.remove_task();
    }
}

/// A handler's place in the reactor: a token for I/O, and one timer.
pub(crate) struct Source {
    notifier: Notifier,
    timer: Option<Instant>,
}

impl Source {
    pub(crate) fn token(&self) -> Token {
        self.notifier.token
    }

    pub(crate) fn notifier(&self) -> &Notifier {
        &self.notifier
    }

    /// Asks for [`Signal::Timer`] no later than `at`. An earlier timer is left to fire, which is
    /// cheaper than moving a deadline that keeps receding.
    pub(crate) fn wake_by(&mut self, at: Option<Instant>) {
        match (self.timer, at) {
            (None, None) => {}
            (Some(set), Some(at)) if set <= at => {}
            _ => {
                self.timer = at;
                self.notifier.shared.change(|agenda| agenda.set_timer(self.notifier.token, at));
            }
        }
    }

    /// To be called on [`Signal::Timer`], before the next [`wake_by`](Self::wake_by).
    pub(crate) fn timer_fired(&mut self) {
        self.timer = None;
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        lock(&self.notifier.shared.agenda).remove(self.token());
    }
}

/// Sends signals to a [`Source`] from anywhere.
#[derive(Clone)]
pub(crate) struct Notifier {
    shared: Arc<SharedAgenda>,
    token: Token,
}

impl Notifier {
    /// The handler is called in the next turn.
    pub(crate) fn post(&self, signal: Signal) {
        self.shared.change(|agenda| agenda.post(self.token, signal));
    }
}

/// The part of the reactor that only the leader has.
pub(crate) struct MioLoop {
    poll: Poll,
    events: Events,
    /// Each of these is handled before the next poll, so a busy source cannot starve the others.
    due: VecDeque<(Token, Signal)>,
    shared: Arc<SharedAgenda>,
}

impl EventLoop for MioLoop {
    fn poll(&mut self, timeout: Option<Duration>) {
        if !self.due.is_empty() {
            return;
        }
        let timeout = lock(&self.shared.agenda).begin_sleep(timeout);
        match self.poll.poll(&mut self.events, timeout.map(|timeout| timeout.min(LONGEST_SLEEP))) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => self.events.clear(),
            Err(error) => panic!("cannot poll for I/O: {error}"),
        }
        for event in self.events.iter().filter(|event| event.token() != WAKER) {
            // Errors and hang-ups are only hints: the next read or write gives the facts.
            if event.is_read_closed() || event.is_error() {
                self.due.push_back((event.token(), Signal::Ended));
            } else if event.is_readable() {
                self.due.push_back((event.token(), Signal::Readable));
            }
            if event.is_writable() || event.is_write_closed() || event.is_error() {
                self.due.push_back((event.token(), Signal::Writable));
            }
        }
        lock(&self.shared.agenda).end_sleep(&mut self.due);
    }

    fn dispatch(&mut self, enough: &dyn Fn() -> bool) {
        let was_dispatching = IS_DISPATCHING.replace(true);
        while let Some((token, signal)) = self.due.pop_front() {
            let handler = lock(&self.shared.agenda).handler(token);
            if let Some(handler) = handler {
                handler(signal);
            }
            if enough() {
                break;
            }
        }
        IS_DISPATCHING.set(was_dispatching);
    }
}
