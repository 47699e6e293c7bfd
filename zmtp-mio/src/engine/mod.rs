//! The state of one socket, whatever its type and however it is called. Nothing here blocks.
//!
//! One lock guards it all. Callers take it for each batch of messages, and the reactor's leader for
//! each signal. The submodules each add the methods for one job to [`State`].

mod backlog;
mod buffers;
mod closing;
mod dialer;
mod gate;
mod inbox;
mod intake;
mod lane;
mod lifecycle;
mod link;
mod listener;
mod outbox;
mod receiving;
mod requests;
mod routing;
mod services;
mod subscriptions;
mod through;
mod waiters;

use std::{
    collections::VecDeque,
    mem,
    ops::{Deref, DerefMut},
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    time::Instant,
};

use parking_lot::{Mutex, MutexGuard};
use slotmap::{SlotMap, new_key_type};
use zmtp_core::{Config, SocketType, pattern::RoutingTable};

use self::{
    backlog::Backlog,
    closing::{Loss, Phase},
    dialer::Dialer,
    gate::Gate,
    inbox::Inbox,
    lane::Lane,
    link::Link,
    listener::Listener,
    requests::Asking,
    subscriptions::{Publishing, Subscribing},
    waiters::Waiters,
};
pub(crate) use self::{
    backlog::{Segment, Target},
    inbox::Batch,
    receiving::Taken,
    services::Services,
    through::Through,
    waiters::{Goal, Side, Wakeup},
};
use crate::{
    Event, Monitor, Options, Result, Stats,
    monitor::Reporter,
    reactor::{Signal, Source},
    sync::AtomicBool,
};

type Finish = Box<dyn FnOnce(&mut State) + Send>;

new_key_type! {
    /// Names a connection, and no later one.
    pub(crate) struct LinkId;
    struct ListenerId;
    struct DialerId;
}

pub(crate) struct Engine {
    /// Eventually fair, unlike std's: a flooding peer must not lock the application out.
    state: Mutex<State>,
    pub(crate) socket_type: SocketType,
    pub(crate) services: Arc<Services>,
    pub(crate) gate: Gate,
    /// Copies of parts of the state, for callers that must not pay for the lock.
    others_have_input: AtomicBool,
    subscribers: Arc<AtomicUsize>,
}

pub(crate) struct State {
    engine: Weak<Engine>,
    services: Arc<Services>,
    options: Options,
    config: Arc<Config>,
    /// The socket's own timer, and the target of [`State::nudge`].
    alarm: Source,
    /// What offloaded jobs leave for the reactor. If each took the lock, a crowd of them would
    /// queue for it, with the application at the back.
    offloaded: (mpsc::Sender<Finish>, mpsc::Receiver<Finish>),
    phase: Phase,
    /// The socket itself, or its two halves.
    pub(crate) handles: usize,

    listeners: SlotMap<ListenerId, Listener>,
    dialers: SlotMap<DialerId, Dialer>,
    links: SlotMap<LinkId, Link>,
    /// The accepted links that are still in their handshake, oldest first.
    unfinished: VecDeque<(LinkId, Instant)>,
    /// The links that new messages can go to.
    peers: Vec<LinkId>,

    lane: Lane,
    backlog: Backlog,
    inbox: Inbox,
    pub(crate) taken: Arc<Taken>,

    // Each of these is used by the socket types that it is named for, and stays empty otherwise.
    publishing: Publishing,
    subscribing: Subscribing,
    asking: Asking,
    routing_ids: RoutingTable<LinkId>,

    waiters: Waiters,
    reporter: Reporter,
    unlogged_loss: Option<Loss>,
    stats: Stats,
}

impl Engine {
    pub(crate) fn new(
        services: &Arc<Services>,
        socket_type: SocketType,
        options: Options,
    ) -> Result<Arc<Self>> {
        let config = Arc::new(options.protocol_config(socket_type)?);
        let subscribers = Arc::<AtomicUsize>::default();
        Ok(Arc::new_cyclic(|engine| Self {
            state: Mutex::new(State {
                engine: engine.clone(),
                services: services.clone(),
                config,
                alarm: add_source(services, engine, State::on_alarm),
                offloaded: mpsc::channel(),
                phase: Phase::Open,
                handles: 1,
                listeners: SlotMap::default(),
                dialers: SlotMap::default(),
                links: SlotMap::default(),
                unfinished: VecDeque::new(),
                peers: Vec::new(),
                lane: Lane::default(),
                backlog: Backlog::default(),
                inbox: Inbox::new(options.queue_limit),
                taken: Arc::default(),
                publishing: Publishing::new(options.settle, subscribers.clone()),
                subscribing: Subscribing::default(),
                asking: Asking::default(),
                routing_ids: RoutingTable::default(),
                waiters: Waiters::default(),
                reporter: Reporter::default(),
                unlogged_loss: None,
                stats: Stats::default(),
                options,
            }),
            socket_type,
            services: services.clone(),
            gate: Gate::new(services.barrier),
            others_have_input: AtomicBool::new(false),
            subscribers,
        }))
    }

    pub(crate) fn lock(&self) -> Locked<'_> {
        Locked { engine: self, state: Some(self.state.lock()) }
    }

    /// Whether a peer other than the one being read has messages waiting.
    #[inline]
    pub(crate) fn others_have_input(&self) -> bool {
        self.others_have_input.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn subscribers(&self) -> usize {
        self.subscribers.load(Ordering::Relaxed)
    }
}

/// Has `handle` called with the locked state for each signal, for as long as the socket lives.
fn add_source(
    services: &Services,
    engine: &Weak<Engine>,
    handle: impl Fn(&mut State, Signal) + Send + Sync + 'static,
) -> Source {
    let engine = engine.clone();
    services.reactor.add(move |signal| {
        if let Some(engine) = engine.upgrade() {
            handle(&mut engine.lock(), signal);
        }
    })
}

impl State {
    pub(crate) fn monitor(&mut self) -> Monitor {
        self.reporter.monitor()
    }

    pub(crate) fn peer_count(&self) -> usize {
        self.peers.len()
    }

    pub(crate) fn stats(&mut self) -> Stats {
        self.flush();
        let queued: usize = self.links.values().map(|link| link.outbox.bytes()).sum();
        Stats { queued_bytes: queued + self.backlog.bytes(), peers: self.peers.len(), ..self.stats }
    }

    fn socket_type(&self) -> SocketType {
        self.config.socket_type
    }

    fn on_alarm(&mut self, signal: Signal) {
        if signal != Signal::Timer {
            while let Ok(finish) = self.offloaded.1.try_recv() {
                finish(self);
            }
            return self.on_nudge();
        }
        self.alarm.timer_fired();
        let now = Instant::now();
        self.tick(now);
        self.end_hold_if_settled(now);
        self.give_up_if_lingered(now);
        self.waiters.expire(now);
    }

    /// Runs `job` on a thread of its own, and then `finish` with the locked state.
    fn offload<T: Send + 'static>(
        &self,
        name: &str,
        job: impl FnOnce() -> T + Send + 'static,
        finish: impl FnOnce(&mut Self, T) + Send + 'static,
    ) -> std::io::Result<()> {
        let (finished, notifier) = (self.offloaded.0.clone(), self.alarm.notifier().clone());
        let run = move || {
            let outcome = job();
            if finished.send(Box::new(move |state| finish(state, outcome))).is_ok() {
                notifier.post(Signal::Resume);
            }
        };
        std::thread::Builder::new().name(name.into()).spawn(run).map(drop)
    }
}

/// The locked state. Unlocking draws the consequences of whatever changed, so no other code has to
/// remember to set the alarm or to wake a waiter.
pub(crate) struct Locked<'a> {
    engine: &'a Engine,
    state: Option<MutexGuard<'a, State>>,
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect("locked until dropped")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("locked until dropped")
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let Some(mut state) = self.state.take() else {
            return;
        };
        state.advance_close();
        let (events, loss) = (mem::take(&mut state.reporter.unlogged), state.unlogged_loss.take());
        self.engine.others_have_input.store(state.inbox.others_have_input(), Ordering::Relaxed);

        let woken = state.take_woken();
        let deadlines = [
            state.lane.next_tick(),
            state.publishing.settles_at(),
            state.phase.deadline(),
            state.waiters.deadline(),
        ];
        state.alarm.wake_by(deadlines.into_iter().flatten().min());
        // A logger or a waker may run any code, such as sending on this socket, or dropping it.
        drop(state);
        events.iter().for_each(Event::log);
        loss.inspect(Loss::log);
        woken.into_iter().for_each(std::task::Waker::wake);
    }
}
