//! The endpoints that a socket has bound.

use std::{
    io, mem,
    time::{Duration, Instant},
};

use slotmap::SecondaryMap;
use zmtp_core::socket::ListenerId;

use super::{Owner, Registrar};
use crate::{
    Endpoint, Event,
    reactor::{Signal, Source},
    transport::{Acceptor, Stream},
};

/// How soon to try again when out of descriptors, or of places for handshakes.
const RETRY_AFTER_ERROR: Duration = Duration::from_millis(100);
const RETRY_WHEN_BUSY: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Listeners(SecondaryMap<ListenerId, Listener>);

pub(super) struct Listener {
    acceptor: Acceptor,
    source: Source,
    endpoint: Endpoint,
    is_failing: bool,
}

impl Listeners {
    pub(super) fn add(
        &mut self,
        id: ListenerId,
        mut acceptor: Acceptor,
        endpoint: Endpoint,
        registrar: &Registrar,
    ) -> io::Result<()> {
        let source = registrar.source(Owner::Listener(id));
        acceptor.register(registrar.registry(), &source)?;
        self.0.insert(id, Listener { acceptor, source, endpoint, is_failing: false });
        Ok(())
    }

    pub(super) fn get(&mut self, id: ListenerId) -> Option<&mut Listener> {
        self.0.get_mut(id)
    }

    pub(super) fn remove(&mut self, id: ListenerId) {
        self.0.remove(id);
    }
}

impl Listener {
    /// The next connection, if there is one. Of a run of errors, the first gives an event.
    pub(super) fn accept(&mut self, now: Instant) -> Result<Stream, Option<Event>> {
        loop {
            match self.acceptor.accept() {
                Ok(stream) => {
                    self.is_failing = false;
                    return Ok(stream);
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(None),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    // The connection stays in the kernel's queue, and no new event will announce it.
                    self.try_again(now + RETRY_AFTER_ERROR);
                    return Err(
                        (!mem::replace(&mut self.is_failing, true)).then(|| self.failure(error))
                    );
                }
            }
        }
    }

    pub(super) fn failure(&self, error: io::Error) -> Event {
        Event::AcceptFailed { endpoint: self.endpoint.clone(), reason: error.into() }
    }

    pub(super) fn wait_for_a_place(&mut self, now: Instant) {
        self.try_again(now + RETRY_WHEN_BUSY);
    }

    pub(super) fn resume_later(&self) {
        self.source.notifier().post(Signal::Resume);
    }

    fn try_again(&mut self, at: Instant) {
        self.source.timer_fired();
        self.source.wake_by(Some(at));
    }
}
