//! Attempts to connect. The socket says when to make one.

use std::{
    io,
    net::SocketAddr,
    time::{Duration, Instant},
    vec,
};

use mio::{Interest, Registry, net::TcpStream};
use slotmap::SecondaryMap;
use zmtp_core::socket::{Address, DialerId, Host};

use super::{Owner, Registrar, jobs::Jobs};
use crate::{
    Endpoint,
    reactor::{Signal, Source},
    transport::{Stream, inproc::NameWatch},
};

/// How an attempt has ended, or `None` while it goes on.
pub(super) type Outcome = Option<io::Result<Stream>>;

pub(super) struct Dialers {
    dialers: SecondaryMap<DialerId, Dialer>,
    /// For each address.
    timeout: Duration,
}

struct Dialer {
    source: Source,
    connecting: Option<Connecting>,
    /// Signals when an `inproc://` name is bound.
    _watch: Option<NameWatch>,
}

struct Connecting {
    stream: Stream,
    /// The addresses that are left of those that a name has.
    untried: vec::IntoIter<SocketAddr>,
    until: Option<Instant>,
}

impl Dialers {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { dialers: SecondaryMap::new(), timeout }
    }

    pub(super) fn dial(
        &mut self,
        id: DialerId,
        endpoint: &Endpoint,
        registrar: &Registrar,
        jobs: &Jobs,
    ) -> Outcome {
        let (hub, registry) = (&registrar.services().hub, registrar.registry());
        let dialer = self.dialers.entry(id)?.or_insert_with(|| {
            let source = registrar.source(Owner::Dialer(id));
            let _watch = match endpoint.address() {
                Address::Inproc(name) => Some(hub.watch(name, source.notifier())),
                _ => None,
            };
            Dialer { source, connecting: None, _watch }
        });
        match endpoint.address() {
            &Address::Tcp(Host::Ip(ip), port) => {
                self.resolved(id, Ok(vec![(ip, port).into()]), registry)
            }
            Address::Tcp(Host::Name(name), port) => {
                jobs.resolve(id, name.clone(), *port).err().map(Err)
            }
            Address::Tcp(Host::Any, _) => unreachable!("refused by connect"),
            Address::Ipc(name) => {
                let watch =
                    |stream| dialer.watch(stream, &mut Default::default(), self.timeout, registry);
                Stream::connect_ipc(name).and_then(watch).err().map(Err)
            }
            Address::Inproc(name) => Some(hub.connect(name).map(Stream::Inproc)),
        }
    }

    pub(super) fn resolved(
        &mut self,
        id: DialerId,
        found: io::Result<Vec<SocketAddr>>,
        registry: &Registry,
    ) -> Outcome {
        let (dialer, none) = (self.dialers.get_mut(id)?, io::ErrorKind::AddrNotAvailable.into());
        let started =
            found.and_then(|all| dialer.try_next(all.into_iter(), none, self.timeout, registry));
        started.err().map(Err)
    }

    pub(super) fn on_signal(
        &mut self,
        id: DialerId,
        signal: Signal,
        registry: &Registry,
    ) -> Outcome {
        let dialer = self.dialers.get_mut(id)?;
        if signal == Signal::Timer {
            dialer.source.timer_fired();
        }
        let Connecting { stream, until, .. } = dialer.connecting.as_ref()?;
        let connected = match stream.is_connected() {
            Ok(false) if until.is_some_and(|at| at <= Instant::now()) => {
                Err(io::ErrorKind::TimedOut.into())
            }
            Ok(false) => {
                dialer.source.wake_by(*until);
                return None;
            }
            connected => connected,
        };
        let Connecting { mut stream, untried, .. } = dialer.connecting.take()?;
        stream.deregister(registry);
        dialer.source.wake_by(None);
        match connected {
            Ok(_) => Some(Ok(stream)),
            Err(error) => dialer.try_next(untried, error, self.timeout, registry).err().map(Err),
        }
    }

    pub(super) fn remove(&mut self, id: DialerId) {
        self.dialers.remove(id);
    }
}

impl Dialer {
    fn try_next(
        &mut self,
        mut untried: vec::IntoIter<SocketAddr>,
        mut last_error: io::Error,
        timeout: Duration,
        registry: &Registry,
    ) -> io::Result<()> {
        while let Some(address) = untried.next() {
            let watch = |stream| self.watch(Stream::Tcp(stream), &mut untried, timeout, registry);
            match TcpStream::connect(address).and_then(watch) {
                Ok(()) => return Ok(()),
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }

    /// Waits for a stream that has started to connect.
    fn watch(
        &mut self,
        mut stream: Stream,
        untried: &mut vec::IntoIter<SocketAddr>,
        timeout: Duration,
        registry: &Registry,
    ) -> io::Result<()> {
        stream.register(registry, &self.source, Interest::WRITABLE)?;
        let until = Instant::now().checked_add(timeout);
        self.connecting = Some(Connecting { stream, untried: std::mem::take(untried), until });
        self.source.wake_by(until);
        Ok(())
    }
}
