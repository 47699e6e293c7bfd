//! What sources and sinks share: endpoints, a context, socket options and a stop handle.

use std::collections::HashMap;
use std::thread;

use zmtp_mio::kind::Kind;
use zmtp_mio::{
    Context, Endpoint, Event, Monitor, Options, ProtocolError, Reason, Socket, SocketType,
};

use crate::{Error, Stop};

/// The options of a [`Source`](crate::Source) or a [`Sink`](crate::Sink), which `open` checks.
#[derive(Debug)]
#[must_use]
pub struct Builder<S> {
    pub(crate) link: Link,
    pub(crate) settings: S,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Bind,
    Connect,
}

#[derive(Debug)]
pub(crate) struct Link {
    side: Side,
    endpoints: Vec<String>,
    context: Option<Context>,
    pub(crate) options: Options,
    pub(crate) stop: Stop,
}

impl<S> Builder<S> {
    pub(crate) fn new(side: Side, endpoint: impl ToString, settings: S) -> Self {
        let endpoints = vec![endpoint.to_string()];
        Self {
            link: Link {
                side,
                endpoints,
                context: None,
                options: Options::new(),
                stop: Stop::new(),
            },
            settings,
        }
    }

    /// Binds or connects this endpoint as well.
    pub fn endpoint(mut self, endpoint: impl ToString) -> Self {
        self.link.endpoints.push(endpoint.to_string());
        self
    }

    /// Shares a context, and so one background thread. Both ends of `inproc://` need the same one.
    pub fn context(mut self, context: &Context) -> Self {
        self.link.context = Some(context.clone());
        self
    }

    /// The socket's own options, such as security, heartbeats and limits. A sink sets `linger`,
    /// `when_full` and `hold_for_subscribers` itself.
    pub fn socket_options(mut self, options: Options) -> Self {
        self.link.options = options;
        self
    }

    /// Ends when `stop` is stopped.
    pub fn stop_on(mut self, stop: &Stop) -> Self {
        self.link.stop = stop.clone();
        self
    }
}

/// Reads an endpoint as people write it: `host:port` alone means TCP.
pub fn parse_endpoint(text: &str) -> Result<Endpoint, zmtp_mio::EndpointError> {
    match text.contains("://") {
        true => text.parse(),
        false => format!("tcp://{text}").parse(),
    }
}

impl Link {
    pub(crate) fn socket<T: Kind>(&self) -> Result<Socket<T>, Error> {
        let context = match &self.context {
            Some(shared) => shared.clone(),
            None if self.endpoints.iter().any(|endpoint| endpoint.starts_with("inproc://")) => {
                return Err(Error::Options(
                    "inproc:// works only inside one program, between ends that share a context",
                ));
            }
            None => Context::new()?,
        };
        Ok(context.socket_with(self.options.clone())?)
    }

    /// Binds or connects, and returns the real endpoints.
    pub(crate) fn attach<T: Kind>(&self, socket: &mut Socket<T>) -> Result<Vec<Endpoint>, Error> {
        let monitor = socket.monitor();
        spawn("zmq-ops-monitor", move || explain(monitor))?;
        let attach = |text: &String| {
            let endpoint = parse_endpoint(text)?;
            match self.side {
                Side::Bind => socket.bind(&endpoint),
                Side::Connect => socket.connect(&endpoint).map(|_| endpoint),
            }
        };
        Ok(self.endpoints.iter().map(attach).collect::<Result<_, _>>()?)
    }
}

/// Adds to the socket's own log: each new reason for retrying, once, and which mode would fit.
fn explain(monitor: Monitor) {
    let (mut reasons, mut advised) = (HashMap::new(), false);
    for event in monitor {
        match event {
            Event::Retrying { endpoint, reason, .. } => {
                let reason = reason.to_string();
                if reasons.get(&endpoint) != Some(&reason) {
                    tracing::info!("retrying {endpoint}: {reason}");
                    reasons.insert(endpoint, reason);
                }
            }
            Event::HandshakeDone { peer } => drop(reasons.remove(peer.endpoint())),
            Event::HandshakeFailed {
                reason:
                    Reason::Protocol(
                        ProtocolError::IncompatibleSocket { ours, .. }
                        | ProtocolError::ClosedInHandshake { ours },
                    ),
                ..
            } if !std::mem::replace(&mut advised, true) => tracing::warn!("{}", advice(ours)),
            _ => {}
        }
    }
}

fn advice(ours: SocketType) -> &'static str {
    match ours {
        SocketType::Sub => {
            "the sub mode receives from a PUB socket; for a PUSH socket use the pull mode"
        }
        SocketType::Pull => {
            "the pull mode receives from a PUSH socket; for a PUB socket use the sub mode"
        }
        SocketType::Pub => {
            "the pub mode sends to a SUB socket; for a PULL socket use the push mode"
        }
        _ => "the push mode sends to a PULL socket; for a SUB socket use the pub mode",
    }
}

pub(crate) fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> Result<thread::JoinHandle<()>, Error> {
    thread::Builder::new()
        .name(name.into())
        .spawn(work)
        .map_err(|error| Error::Socket(error.into()))
}

/// Runs the same call on whichever of two sockets `$sockets` holds.
macro_rules! either {
    ($sockets:expr, $socket:ident => $call:expr) => {
        match $sockets {
            $crate::builder::Sockets::Topical($socket) => $call,
            $crate::builder::Sockets::Queued($socket) => $call,
        }
    };
}
pub(crate) use either;

/// A socket of the publish-subscribe pattern, or one of the pipeline pattern.
#[derive(Debug)]
pub(crate) enum Sockets<T: Kind, Q: Kind> {
    Topical(Socket<T>),
    Queued(Socket<Q>),
}
