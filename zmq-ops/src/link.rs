//! Opens the socket of a source or a sink.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use zmtp_mio::kind::Kind;
use zmtp_mio::{Context, Endpoint, Options, Socket};

use crate::{Error, Stop, advice};

/// How long subscriptions must have stopped arriving before sending starts.
pub(crate) const SETTLE: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Side {
    Bind,
    #[default]
    Connect,
}

/// Until a socket that connects has had a peer: where it tries, and why that last failed.
pub(crate) type Unreached = Arc<Mutex<Option<String>>>;

#[derive(Debug, Default)]
pub(crate) struct Link {
    side: Side,
    pub(crate) endpoints: Vec<String>,
    pub(crate) context: Option<Context>,
    pub(crate) options: Options,
    pub(crate) stop: Stop,
    pub(crate) unreached: Unreached,
}

/// Reads an endpoint as people write it: `host:port` alone means TCP.
pub(crate) fn parse_endpoint(text: &str) -> zmtp_mio::Result<Endpoint> {
    Ok(if text.contains("://") { text.parse()? } else { format!("tcp://{text}").parse()? })
}

/// A context that nothing else shares, for these endpoints.
pub(crate) fn own_context(endpoints: &[impl AsRef<str>]) -> Result<Context, Error> {
    if endpoints.iter().any(|endpoint| endpoint.as_ref().starts_with("inproc://")) {
        return Err(Error::Options(
            "inproc:// works only inside one program, between ends that share a context; between programs use ipc:// or tcp://",
        ));
    }
    Ok(Context::new()?)
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).map_err(|error| Error::Socket(error.into()))
}

/// The options that sources and sinks share, as methods of a builder that has a `link`.
macro_rules! link_options {
    () => {
        /// Binds or connects this endpoint as well.
        pub fn endpoint(mut self, endpoint: impl ToString) -> Self {
            self.link.endpoints.push(endpoint.to_string());
            self
        }

        /// Shares a context, and so one background thread. Both ends of `inproc://` need the same
        /// one.
        pub fn context(mut self, context: &zmtp_mio::Context) -> Self {
            self.link.context = Some(context.clone());
            self
        }

        /// The socket's own options, such as security, heartbeats and limits. A sink sets `linger`,
        /// `when_full` and `hold_for_subscribers` itself.
        pub fn socket_options(mut self, options: zmtp_mio::Options) -> Self {
            self.link.options = options;
            self
        }

        /// Ends when `stop` is stopped.
        pub fn stop_on(mut self, stop: &$crate::Stop) -> Self {
            self.link.stop = stop.clone();
            self
        }
    };
}
pub(crate) use link_options;

impl Link {
    pub(crate) fn new(side: Side, endpoint: impl ToString) -> Self {
        Self { side, endpoints: vec![endpoint.to_string()], ..Self::default() }
    }

    pub(crate) fn socket<T: Kind>(&self) -> Result<Socket<T>, Error> {
        if self.endpoints.is_empty() {
            return Err(Error::Options("there is no endpoint to connect to"));
        }
        let context = self.context.clone().map_or_else(|| own_context(&self.endpoints), Ok)?;
        Ok(context.socket_with(self.options.clone())?)
    }

    /// Binds or connects, and returns the real endpoints.
    pub(crate) fn attach<T: Kind>(&self, socket: &mut Socket<T>) -> Result<Vec<Endpoint>, Error> {
        let parsed: Result<Vec<_>, _> =
            self.endpoints.iter().map(|text| parse_endpoint(text)).collect();
        *self.unreached.lock() = (self.side == Side::Connect).then(|| self.endpoints.join(", "));
        let (monitor, unreached) = (socket.monitor(), self.unreached.clone());
        spawn("zmq-ops-monitor", move || advice::follow(monitor, &unreached))?;
        let attach = |endpoint| match self.side {
            Side::Bind => socket.bind(&endpoint),
            Side::Connect => socket.connect(&endpoint).map(|_| endpoint),
        };
        Ok(parsed?.into_iter().map(attach).collect::<Result<_, _>>()?)
    }
}

/// Runs the same call on whichever of two sockets `$sockets` holds.
macro_rules! either {
    ($sockets:expr, $socket:ident => $call:expr) => {
        match $sockets {
            $crate::link::Sockets::Topical($socket) => $call,
            $crate::link::Sockets::Queued($socket) => $call,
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
