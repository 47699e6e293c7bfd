//! An endpoint to connect to, again and again until it is disconnected.

use std::{
    io, mem,
    net::SocketAddr,
    time::{Duration, Instant},
    vec,
};

use mio::{Interest, net::TcpStream};

use super::{DialerId, State, add_source, link::Origin};
use crate::{
    Endpoint, Error, Event, Reason, Result,
    endpoint::{Address, Host},
    reactor::{Signal, Source},
    transport::{Stream, inproc::Watch, tcp},
};

pub(super) struct Dialer {
    endpoint: Endpoint,
    source: Source,
    attempt: Attempt,
    next_delay: Duration,
    /// Cuts the wait short when an `inproc://` name is bound.
    _watch: Option<Watch>,
}

/// The addresses that are left of those that a name has.
type Untried = vec::IntoIter<SocketAddr>;

enum Attempt {
    Waiting {
        until: Option<Instant>,
    },
    Connecting {
        stream: Stream,
        untried: Untried,
        until: Option<Instant>,
    },
    /// A name is being resolved, or the link is up.
    Elsewhere,
}

impl State {
    pub(crate) fn connect(&mut self, endpoint: Endpoint) -> Result<()> {
        self.check_open()?;
        endpoint.check_connectable()?;
        if self.dialers.values().any(|dialer| dialer.endpoint == endpoint) {
            return Ok(());
        }
        let id = self.dialers.insert_with_key(|id| {
            let source = add_source(&self.services, &self.engine, move |state, signal| {
                state.on_dialer_signal(id, signal)
            });
            let _watch = match &endpoint.0 {
                Address::Inproc(name) => Some(self.services.hub.watch(name, source.notifier())),
                _ => None,
            };
            Dialer {
                endpoint,
                source,
                attempt: Attempt::Elsewhere,
                next_delay: self.options.reconnect.0,
                _watch,
            }
        });
        self.dial(id);
        Ok(())
    }

    pub(crate) fn disconnect(&mut self, endpoint: Endpoint) -> Result<()> {
        let found = self.dialers.iter().find(|(_, dialer)| dialer.endpoint == endpoint);
        let (id, _) = found.ok_or(Error::UnknownEndpoint(endpoint))?;
        self.dialers.remove(id);
        self.close_links(|link| link.origin == Origin::Dialer(id));
        Ok(())
    }

    pub(super) fn reset_backoff(&mut self, id: DialerId) {
        if let Some(dialer) = self.dialers.get_mut(id) {
            dialer.next_delay = self.options.reconnect.0;
        }
    }

    pub(super) fn retry(&mut self, id: DialerId, reason: Reason) {
        let Some(dialer) = self.dialers.get_mut(id) else {
            return;
        };
        if matches!(reason, Reason::RequestAbandoned) {
            return self.dial(id);
        }
        let full = dialer.next_delay;
        dialer.next_delay = full.saturating_mul(2).min(self.options.reconnect.1);
        let delay = full - full / 1024 * (getrandom::u32().unwrap_or(0) % 256);
        let until = Instant::now().checked_add(delay);
        dialer.attempt = Attempt::Waiting { until };
        dialer.source.wake_by(until);
        if until.is_none() {
            return;
        }
        self.reporter.report(Event::Retrying { endpoint: dialer.endpoint.clone(), delay, reason });
    }

    fn on_dialer_signal(&mut self, id: DialerId, signal: Signal) {
        let Some(dialer) = self.dialers.get_mut(id) else {
            return;
        };
        if signal == Signal::Timer {
            dialer.source.timer_fired();
        }
        let has_passed = |until: &Option<Instant>| until.is_some_and(|at| at <= Instant::now());
        let outcome = match &dialer.attempt {
            Attempt::Elsewhere => return,
            Attempt::Waiting { until } if has_passed(until) || signal == Signal::Resume => {
                return self.dial(id);
            }
            Attempt::Waiting { until } => return dialer.source.wake_by(*until),
            Attempt::Connecting { stream, until, .. } => match stream.is_connected() {
                Ok(false) if has_passed(until) => Err(io::ErrorKind::TimedOut.into()),
                Ok(false) => return dialer.source.wake_by(*until),
                outcome => outcome,
            },
        };
        if let Attempt::Connecting { mut stream, untried, .. } =
            mem::replace(&mut dialer.attempt, Attempt::Elsewhere)
        {
            stream.deregister(self.services.reactor.registry());
            self.step_or_retry(id, |state| match outcome {
                Ok(_) => state.hand_over(id, stream),
                Err(error) => state.try_addresses(id, untried, Some(error)),
            });
        }
    }

    /// Takes the next step of an attempt, unless the endpoint was disconnected meanwhile.
    fn step_or_retry(&mut self, id: DialerId, step: impl FnOnce(&mut Self) -> io::Result<()>) {
        if self.dialers.contains_key(id)
            && let Err(error) = step(self)
        {
            self.retry(id, error.into());
        }
    }

    fn dial(&mut self, id: DialerId) {
        let dialer = &mut self.dialers[id];
        dialer.attempt = Attempt::Elsewhere;
        let address = dialer.endpoint.0.clone();
        let try_resolved = move |state: &mut Self, found: io::Result<Vec<SocketAddr>>| {
            state.step_or_retry(id, |state| state.try_addresses(id, found?.into_iter(), None))
        };
        self.step_or_retry(id, |state| match address {
            Address::Tcp(Host::Ip(ip), port) => {
                state.try_addresses(id, vec![(ip, port).into()].into_iter(), None)
            }
            Address::Tcp(Host::Name(name), port) => {
                state.offload("zmtp-resolve", move || tcp::resolve(&name, port), try_resolved)
            }
            Address::Tcp(Host::Any, _) => unreachable!("refused by connect"),
            Address::Ipc(name) => {
                state.await_connection(id, Stream::connect_ipc(&name)?, &mut Untried::default())
            }
            Address::Inproc(name) => {
                state.hand_over(id, Stream::Inproc(state.services.hub.connect(&name)?))
            }
        });
    }

    fn try_addresses(
        &mut self,
        id: DialerId,
        mut untried: Untried,
        mut last_error: Option<io::Error>,
    ) -> io::Result<()> {
        while let Some(address) = untried.next() {
            match TcpStream::connect(address)
                .and_then(|stream| self.await_connection(id, Stream::Tcp(stream), &mut untried))
            {
                Ok(()) => return Ok(()),
                Err(error) => last_error = Some(error),
            }
        }
        Err(last_error.unwrap_or(io::ErrorKind::AddrNotAvailable.into()))
    }

    fn await_connection(
        &mut self,
        id: DialerId,
        mut stream: Stream,
        untried: &mut Untried,
    ) -> io::Result<()> {
        let dialer = &mut self.dialers[id];
        stream.register(self.services.reactor.registry(), &dialer.source, Interest::WRITABLE)?;
        let until = Instant::now().checked_add(self.config.handshake_timeout);
        dialer.attempt = Attempt::Connecting { stream, untried: mem::take(untried), until };
        dialer.source.wake_by(until);
        Ok(())
    }

    fn hand_over(&mut self, id: DialerId, stream: Stream) -> io::Result<()> {
        let dialer = &mut self.dialers[id];
        dialer.source.wake_by(None);
        let endpoint = dialer.endpoint.clone();
        self.start_link(stream, endpoint, Origin::Dialer(id))
    }
}
