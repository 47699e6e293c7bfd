//! A socket with its streams, under its lock: signals go in, and its actions are carried out.

use std::{
    io::{self, IoSlice},
    mem,
    sync::Arc,
    task::Waker,
};

use zmtp_core::{
    Time,
    mechanism::Credentials,
    socket::{Action, DialerId, Direct, ListenerId, Loss, Origin, PeerId, Socket},
};

use super::{
    Driver, Owner, Registrar,
    clock::Clock,
    dialers::{Dialers, Outcome},
    jobs::{Finished, Jobs},
    listeners::Listeners,
    staging::Staging,
    streams::Streams,
    waiters::{Waiters, Wakers},
};
use crate::{
    Admit, Client, Endpoint, Error, Event, Monitor, Options, Result, Stats,
    batching::{Batcher, Gate},
    monitor::{self, Reporter},
    reactor::{Signal, Source},
    socket::Receptions,
    tally::Job,
    transport::Acceptor,
};

const ACCEPTS_PER_TURN: usize = 64;

pub(crate) struct State {
    socket: Socket,
    clock: Clock,
    registrar: Registrar,
    /// The socket's one timer, and where signals to flush and of finished jobs go.
    alarm: Source,
    streams: Streams,
    listeners: Listeners,
    dialers: Dialers,
    jobs: Jobs,
    admit: Option<Admit>,
    staging: Staging,
    /// The receiving thread's count, and what it was when the socket was last told.
    receptions: (Arc<Receptions>, usize),
    waiters: Waiters,
    reporter: Reporter,
    life: Life,
}

enum Life {
    /// It has this many handles: the socket itself, or its two halves.
    Open(usize),
    /// Closing goes on after the last handle is gone, and the context waits for it.
    Closing {
        _driver: Option<Arc<Driver>>,
        _job: Job,
    },
    Closed,
}

/// What is left to do once the lock has been released.
#[must_use]
pub(super) struct News {
    events: Vec<Event>,
    loss: Option<Loss>,
    woken: Wakers,
}

impl News {
    #[inline]
    pub(super) fn spread(self) {
        self.events.iter().for_each(monitor::log);
        if let Some(Loss { messages, unconfirmed_bytes }) = self.loss {
            tracing::warn!(messages, unconfirmed_bytes, "closed without getting everything out");
        }
        self.woken.into_iter().for_each(Waker::wake);
    }
}

impl State {
    pub(super) fn new(
        socket: Socket,
        options: Options,
        registrar: Registrar,
        gate: Arc<Gate>,
    ) -> Self {
        let (alarm, settings) = (registrar.source(Owner::Socket), socket.settings());
        let batcher = Batcher::new(settings, registrar.services().streaming.clone());
        Self {
            clock: Clock::new(),
            streams: Streams::new(options.keepalive),
            listeners: Listeners::default(),
            dialers: Dialers::new(settings.connection.handshake_timeout),
            jobs: Jobs::new(alarm.notifier().clone()),
            admit: options.security.admit,
            staging: Staging::new(batcher, gate),
            receptions: Default::default(),
            waiters: Waiters::default(),
            reporter: Reporter::default(),
            life: Life::Open(1),
            socket,
            registrar,
            alarm,
        }
    }

    #[inline]
    pub(crate) fn socket(&self) -> &Socket {
        &self.socket
    }

    /// The socket to make a call on, and the time to give it.
    #[inline]
    pub(crate) fn socket_now(&mut self) -> (&mut Socket, Time) {
        (&mut self.socket, self.clock.now())
    }

    #[inline]
    pub(crate) fn instant(&mut self) -> std::time::Instant {
        self.clock.instant()
    }

    #[inline]
    pub(crate) fn staging(&mut self) -> &mut Staging {
        &mut self.staging
    }

    pub(crate) fn waiters(&mut self) -> &mut Waiters {
        &mut self.waiters
    }

    pub(crate) fn receptions(&self) -> Arc<Receptions> {
        self.receptions.0.clone()
    }

    pub(crate) fn monitor(&mut self) -> Monitor {
        self.reporter.monitor()
    }

    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        if self.socket.is_open() { Ok(()) } else { Err(Error::Closed) }
    }

    pub(crate) fn stats(&mut self) -> Stats {
        self.flush();
        self.socket.stats()
    }

    /// Gives the staged messages to the socket, which writes them at the next flush.
    #[inline]
    pub(crate) fn commit(&mut self) {
        if self.socket.is_open() {
            self.staging.commit(&mut self.socket, &mut self.clock);
        }
    }

    /// Routes and writes what is staged, as far as that goes without waiting.
    pub(crate) fn flush(&mut self) {
        self.commit();
        self.socket.uncork();
        self.carry_out();
    }

    /// Has the reactor flush in its next turn, and that turn start now.
    pub(crate) fn flush_soon(&mut self) {
        if self.staging.request_flush() {
            self.alarm.notifier().post(Signal::Resume);
            self.registrar.services().reactor.handover.hurry();
        }
    }

    /// Writes from the caller's slices, and leaves in them what is not written. Returns whether it
    /// is worth waiting for the stream to take more.
    pub(crate) fn write_direct(
        &mut self,
        direct: &mut Direct,
        slices: &mut &mut [IoSlice<'_>],
    ) -> bool {
        let (id, registry) = (direct.peer(), self.registrar.registry());
        self.socket.write_direct(direct, self.clock.now(), || {
            let transfer = self.streams.write(id, slices, registry);
            if let zmtp_core::socket::Transfer::Moved(len) = transfer {
                IoSlice::advance_slices(slices, len);
            }
            transfer
        })
    }

    pub(super) fn listen(
        &mut self,
        acceptor: Acceptor,
        requested: &Endpoint,
        bound: Endpoint,
    ) -> io::Result<Endpoint> {
        let id = self.socket.add_listener(requested.clone(), bound.clone());
        let added = self.listeners.add(id, acceptor, bound.clone(), &self.registrar);
        if added.is_err() {
            self.socket.unbind(&bound, self.clock.now());
        }
        added.map(|()| bound)
    }

    /// Stops using an endpoint by `remove`, which says whether there was one.
    pub(crate) fn remove_endpoint(
        &mut self,
        endpoint: Endpoint,
        remove: impl FnOnce(&mut Socket, &Endpoint, Time) -> bool,
    ) -> Result<()> {
        self.stop_streaming();
        let was_used = remove(&mut self.socket, &endpoint, self.clock.now());
        was_used.then_some(()).ok_or(Error::UnknownEndpoint(endpoint))
    }

    pub(crate) fn add_handle(&mut self) {
        if let Life::Open(handles) = &mut self.life {
            *handles += 1;
        }
    }

    /// Returns whether the socket was open, and that was its last handle.
    pub(crate) fn remove_handle(&mut self) -> bool {
        let Life::Open(handles) = &mut self.life else { return false };
        *handles -= 1;
        *handles == 0
    }

    pub(crate) fn start_closing(&mut self) {
        if self.socket.is_open() {
            let _job = self.registrar.services().closing.start();
            self.life = Life::Closing { _driver: self.registrar.hold(), _job };
            self.staging.stop_streaming();
            // In this order, what becomes of the last messages is part of the outcome.
            self.socket.close(self.clock.now());
            self.staging.commit(&mut self.socket, &mut self.clock);
            self.socket.uncork();
        }
    }

    /// Finishes closing now, whatever is lost by it.
    pub(crate) fn finish_closing(&mut self) -> Result<Stats> {
        self.socket.abort(self.clock.now());
        let stats = self.stats();
        match self.socket.close_outcome().expect("an aborted close needs no waiting") {
            Loss { messages: 0, unconfirmed_bytes: 0 } => Ok(stats),
            Loss { messages, unconfirmed_bytes } => {
                Err(Error::Unsent { messages, unconfirmed_bytes, stats })
            }
        }
    }

    pub(super) fn on_signal(&mut self, owner: Owner, signal: Signal) {
        match owner {
            Owner::Stream(id) => {
                self.streams.on_signal(id, signal, &mut self.socket, self.registrar.registry())
            }
            Owner::Listener(id) => self.accept(id),
            Owner::Dialer(id) if signal == Signal::Resume => self.socket.handle_reachable(id),
            Owner::Dialer(id) => {
                let outcome = self.dialers.on_signal(id, signal, self.registrar.registry());
                self.end_attempt(id, outcome);
            }
            Owner::Socket if signal == Signal::Timer => self.on_timer(),
            Owner::Socket => self.on_resume(),
        }
    }

    /// Does what the socket asks, until it asks for nothing.
    #[inline]
    pub(crate) fn carry_out(&mut self) {
        loop {
            if self.staging.is_misled(&self.socket) {
                self.stop_streaming();
            }
            if self.socket.is_idle() {
                return;
            }
            let now = self.clock.now();
            while let Some(action) = self.socket.poll_action(now) {
                self.perform(action, now);
            }
        }
    }

    /// Publishes events and sets the timer, before the lock is released.
    #[inline]
    pub(super) fn rest(&mut self) -> News {
        while let Some(event) = self.socket.poll_event() {
            self.reporter.report(event);
        }
        let mut loss = None;
        if let (Life::Closing { .. }, Some(outcome)) = (&self.life, self.socket.close_outcome()) {
            self.reporter.close();
            (self.life, loss) = (Life::Closed, Some(outcome).filter(|&it| it != Loss::default()));
        }
        let mut woken = self.waiters.take_woken(&self.socket);
        let events = self.reporter.take_news(&mut woken);
        let timeout = self.socket.poll_timeout().and_then(|at| self.clock.instant_of(at));
        let deadlines = [timeout, self.staging.batcher().deadline(), self.waiters.deadline()];
        self.alarm.wake_by(deadlines.into_iter().flatten().min());
        self.clock.forget_reading();
        News { events, loss, woken }
    }

    fn perform(&mut self, action: Action, now: Time) {
        let registry = self.registrar.registry();
        match action {
            Action::Read(id) => {
                // Earlier messages go by the peers and the subscriptions of their time.
                if self.socket.may_reroute(id) {
                    self.commit();
                    self.socket.uncork();
                }
                self.socket.handle_read(id, now, |buffer| self.streams.read(id, buffer));
            }
            Action::Write(id) => {
                let write = |bytes: &[u8]| self.streams.write(id, &[IoSlice::new(bytes)], registry);
                self.socket.handle_write(id, now, write);
            }
            Action::Resume(id) => self.streams.resume_later(id),
            Action::Measure(id) => self.streams.measure(id, &mut self.socket, now),
            Action::ShutDown(id) => self.streams.shut_down(id, &mut self.socket),
            Action::Close(id) => self.streams.close(id, registry),
            Action::Authenticate(id, credentials) => self.authenticate(id, credentials, now),
            Action::Dial(id, endpoint) => {
                let outcome = self.dialers.dial(id, &endpoint, &self.registrar, &self.jobs);
                self.end_attempt(id, outcome);
            }
            Action::StopDialing(id) => self.dialers.remove(id),
            Action::StopListening(id) => self.listeners.remove(id),
        }
    }

    /// Sends the sender back through the lock for its next message, and hands over its last.
    fn stop_streaming(&mut self) {
        self.staging.stop_streaming();
        self.commit();
        self.socket.uncork();
    }

    fn on_timer(&mut self) {
        self.alarm.timer_fired();
        let now = self.clock.instant();
        if self.staging.batcher().deadline().is_some_and(|at| at <= now) {
            if self.staging.batcher().should_tick_flush() {
                self.flush();
            }
            if self.staging.batcher().end_tick(now, self.socket.last_audience()) {
                self.stop_streaming();
            }
        }
        let (receptions, last_seen) = &mut self.receptions;
        let count = receptions.count();
        if mem::replace(last_seen, count) != count {
            self.socket.note_reception();
        }
        if self.socket.poll_timeout().is_some_and(|at| at <= self.clock.now()) {
            self.socket.handle_timeout(self.clock.now());
        }
        self.waiters.expire(now);
    }

    fn on_resume(&mut self) {
        while let Some(finished) = self.jobs.next_finished() {
            match finished {
                Finished::Resolved(id, found) => {
                    let outcome = self.dialers.resolved(id, found, self.registrar.registry());
                    self.end_attempt(id, outcome);
                }
                Finished::Judged { peer, user_id, .. } => {
                    self.socket.handle_verdict(peer, user_id, self.clock.now());
                }
            }
        }
        self.staging.begin_requested_flush();
        self.flush();
    }

    fn accept(&mut self, id: ListenerId) {
        let (now, instant) = (self.clock.now(), self.clock.instant());
        for _ in 0..ACCEPTS_PER_TURN {
            let Some(listener) = self.listeners.get(id) else { return };
            if !self.socket.can_accept(now) {
                return listener.wait_for_a_place(instant);
            }
            let stream = match listener.accept(instant) {
                Ok(stream) => stream,
                Err(event) => {
                    return event.into_iter().for_each(|event| self.reporter.report(event));
                }
            };
            match self.streams.add(
                stream,
                Origin::Accepted(id),
                &mut self.socket,
                &self.registrar,
                now,
            ) {
                // That one was reset while it waited to be accepted.
                Err(error) if error.kind() != io::ErrorKind::NotConnected => {
                    self.reporter.report(listener.failure(error));
                }
                _ => self.carry_out(),
            }
        }
        self.listeners.get(id).inspect(|listener| listener.resume_later());
    }

    fn end_attempt(&mut self, id: DialerId, outcome: Outcome) {
        let Some(outcome) = outcome else { return };
        let (now, origin) = (self.clock.now(), Origin::Dialed(id));
        let add = |stream| self.streams.add(stream, origin, &mut self.socket, &self.registrar, now);
        if let Err(error) = outcome.and_then(add) {
            self.socket.handle_dial_failure(id, error.into(), now);
        }
    }

    fn authenticate(&mut self, id: PeerId, credentials: Credentials, now: Time) {
        let client =
            Client { address: self.socket.peer(id).and_then(|peer| peer.address()), credentials };
        match self.admit.clone() {
            Some(admit) if admit.may_block => {
                let running = &self.registrar.services().authenticating;
                // No ERROR is sent, since a libzmq client would never try again.
                if let Err(reason) = self.jobs.judge(id, client, admit, running) {
                    self.socket.end_peer(id, reason, now);
                }
            }
            admit => {
                self.socket.handle_verdict(id, admit.and_then(|admit| admit.decide(&client)), now)
            }
        }
    }
}
