//! Carries out what a [`zmtp_core::socket::Socket`] asks for, on the context's reactor. No rule of
//! ZeroMQ is here, and nothing here blocks.
//!
//! One lock guards each socket. Callers take it for each batch of messages, and the reactor for each
//! signal. Releasing it does whatever the socket then needs, so other code only tells it things.

mod clock;
mod dialers;
mod jobs;
mod listeners;
mod pool;
mod services;
mod staging;
mod state;
mod streams;
mod waiters;

use std::{
    ops::{Deref, DerefMut},
    sync::{
        Arc, Weak,
        atomic::{AtomicU8, AtomicUsize, Ordering},
    },
    thread,
};

use parking_lot::{Mutex, MutexGuard};
use zmtp_core::{
    SocketType,
    socket::{Contention, DialerId, ListenerId, PeerId},
};

pub(crate) use self::{
    services::Services,
    state::State,
    waiters::{Goal, Side, Wakeup},
};
use crate::{
    Endpoint, Error, Options, Result, batching::Gate, reactor::Source, transport::Acceptor,
};

pub(crate) struct Driver {
    /// Eventually fair, unlike std's: a flooding peer must not lock the application out.
    state: Mutex<State>,
    socket_type: SocketType,
    services: Arc<Services>,
    gate: Arc<Gate>,
    /// Copies of parts of the state, for callers that must not pay for the lock.
    contention: AtomicU8,
    subscribers: AtomicUsize,
}

impl Driver {
    pub(crate) fn new(
        services: &Arc<Services>,
        socket_type: SocketType,
        options: Options,
    ) -> Result<Arc<Self>> {
        let settings = options.settings(socket_type)?;
        let (seed, gate) = (
            getrandom::u64().map_err(std::io::Error::from)?,
            Arc::new(Gate::new(services.barrier)),
        );
        let socket =
            zmtp_core::socket::Socket::new(settings, seed).with_pool(services.pool.clone());
        Ok(Arc::new_cyclic(|driver| {
            let registrar = Registrar { driver: driver.clone(), services: services.clone() };
            Self {
                state: Mutex::new(State::new(socket, options, registrar, gate.clone())),
                socket_type,
                services: services.clone(),
                gate,
                contention: AtomicU8::new(Contention::None as u8),
                subscribers: AtomicUsize::new(0),
            }
        }))
    }

    pub(crate) fn lock(&self) -> Locked<'_> {
        Locked { driver: self, state: Some(self.state.lock()), was_panicking: thread::panicking() }
    }

    pub(crate) fn socket_type(&self) -> SocketType {
        self.socket_type
    }

    #[inline(always)]
    pub(crate) fn gate(&self) -> &Gate {
        &self.gate
    }

    #[inline(always)]
    pub(crate) fn contention(&self) -> Contention {
        const NONE: u8 = Contention::None as u8;
        const OTHERS: u8 = Contention::Others as u8;
        match self.contention.load(Ordering::Relaxed) {
            NONE => Contention::None,
            OTHERS => Contention::Others,
            _ => Contention::Revoked,
        }
    }

    #[inline]
    pub(crate) fn subscribers(&self) -> usize {
        self.subscribers.load(Ordering::Relaxed)
    }

    pub(crate) fn bind(&self, requested: Endpoint) -> Result<Endpoint> {
        self.lock().check_open()?;
        // Outside the lock, since it may have to resolve a name.
        let bound = Acceptor::bind(&requested, &self.services.hub);
        let added =
            bound.and_then(|(acceptor, bound)| self.lock().listen(acceptor, &requested, bound));
        added.map_err(|source| Error::Bind { endpoint: requested, source })
    }
}

/// The part of a socket that a signal is for.
#[derive(Clone, Copy)]
enum Owner {
    Socket,
    Stream(PeerId),
    Listener(ListenerId),
    Dialer(DialerId),
}

/// Gives the parts of one socket their places in the reactor.
struct Registrar {
    driver: Weak<Driver>,
    services: Arc<Services>,
}

impl Registrar {
    /// Has each signal handled under the socket's lock, for as long as the socket lives.
    fn source(&self, owner: Owner) -> Source {
        let driver = self.driver.clone();
        self.services.reactor.add(move |signal| {
            if let Some(driver) = driver.upgrade() {
                driver.lock().on_signal(owner, signal);
            }
        })
    }

    fn services(&self) -> &Services {
        &self.services
    }

    fn registry(&self) -> &mio::Registry {
        self.services.reactor.registry()
    }

    /// Keeps the socket alive without a handle.
    fn hold(&self) -> Option<Arc<Driver>> {
        self.driver.upgrade()
    }
}

/// The locked state.
pub(crate) struct Locked<'a> {
    driver: &'a Driver,
    state: Option<MutexGuard<'a, State>>,
    was_panicking: bool,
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
        // Going on after a panic under the lock could panic again, which aborts the process.
        let Some(mut state) =
            self.state.take().filter(|_| self.was_panicking || !thread::panicking())
        else {
            return;
        };
        state.carry_out();
        // Before any event, so that whoever sees that sees the new count.
        self.driver.subscribers.store(state.socket().subscriber_count(), Ordering::Relaxed);
        self.driver.contention.store(state.socket().contention() as u8, Ordering::Relaxed);
        let news = state.rest();
        // A logger or a waker may run any code, such as sending on this socket, or dropping it.
        drop(state);
        news.spread();
    }
}
