//! A bound endpoint.

use std::{
    io, mem,
    time::{Duration, Instant},
};

use super::{ListenerId, State, add_source, link::Origin};
use crate::{
    Endpoint, Error, Event, Reason, Result,
    reactor::{Signal, Source},
    transport::Acceptor,
};

const ACCEPTS_PER_TURN: usize = 64;

/// How soon to try again when out of descriptors, or of places for handshakes.
const RETRY_AFTER_ERROR: Duration = Duration::from_millis(100);
const RETRY_WHEN_BUSY: Duration = Duration::from_millis(5);

/// A handshake that has lasted this long gives up its place to a waiting connection.
const DISPLACE_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Listener {
    acceptor: Acceptor,
    source: Source,
    requested: Endpoint,
    bound: Endpoint,
    is_failing: bool,
}

impl super::Engine {
    pub(crate) fn bind(&self, requested: Endpoint) -> Result<Endpoint> {
        self.lock().check_open()?;
        // Outside the lock, since it may have to resolve a name.
        let bound = Acceptor::bind(&requested, &self.services.hub);
        let added = bound
            .and_then(|(acceptor, bound)| self.lock().add_listener(acceptor, &requested, bound));
        added.map_err(|source| Error::Bind { endpoint: requested, source })
    }
}

impl State {
    fn add_listener(
        &mut self,
        mut acceptor: Acceptor,
        requested: &Endpoint,
        bound: Endpoint,
    ) -> io::Result<Endpoint> {
        self.listeners.try_insert_with_key(|id| {
            let source = add_source(&self.services, &self.engine, move |state, signal| {
                state.accept(id, signal)
            });
            acceptor.register(self.services.reactor.registry(), &source)?;
            io::Result::Ok(Listener {
                acceptor,
                source,
                requested: requested.clone(),
                bound: bound.clone(),
                is_failing: false,
            })
        })?;
        self.reporter.report(Event::Listening { endpoint: bound.clone() });
        Ok(bound)
    }

    pub(crate) fn unbind(&mut self, endpoint: Endpoint) -> Result<()> {
        let mut listeners = self.listeners.iter();
        let found = listeners
            .find(|(_, listener)| listener.bound == endpoint || listener.requested == endpoint);
        let (id, _) = found.ok_or(Error::UnknownEndpoint(endpoint))?;
        self.listeners.remove(id);
        self.close_links(|link| link.origin == Origin::Listener(id));
        Ok(())
    }

    fn accept(&mut self, id: ListenerId, signal: Signal) {
        for _ in 0..ACCEPTS_PER_TURN {
            let Some(listener) = self.listeners.get_mut(id) else {
                return;
            };
            if signal == Signal::Timer {
                listener.source.timer_fired();
            }
            let now = Instant::now();
            let displaced = self
                .unfinished
                .front()
                .filter(|_| self.unfinished.len() >= self.options.max_handshakes)
                .copied();
            if displaced.is_some_and(|(_, since)| now < since + DISPLACE_AFTER) {
                return listener.source.wake_by(Some(now + RETRY_WHEN_BUSY));
            }
            let endpoint = listener.bound.clone();
            match listener.acceptor.accept() {
                Ok(stream) => {
                    listener.is_failing = false;
                    if let Some((oldest, _)) = displaced {
                        self.end_link(oldest, Reason::TooManyHandshakes);
                    }
                    match self.start_link(stream, endpoint.clone(), Origin::Listener(id)) {
                        // It was reset while it waited to be accepted.
                        Err(error) if error.kind() == io::ErrorKind::NotConnected => {}
                        Err(error) => self
                            .reporter
                            .report(Event::AcceptFailed { endpoint, reason: error.into() }),
                        Ok(()) => {}
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    // The connection stays in the kernel's queue, and no new event will announce it.
                    listener.source.wake_by(Some(now + RETRY_AFTER_ERROR));
                    if !mem::replace(&mut listener.is_failing, true) {
                        self.reporter
                            .report(Event::AcceptFailed { endpoint, reason: error.into() });
                    }
                    return;
                }
            }
        }
        if let Some(listener) = self.listeners.get(id) {
            listener.source.notifier().post(Signal::Resume);
        }
    }
}
