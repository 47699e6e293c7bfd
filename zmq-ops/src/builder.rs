//! The options that sources and sinks share.

use zmtp_mio::{Context, Options};

use crate::Stop;
use crate::link::{Link, Side};

/// The options of a [`Source`](crate::Source) or a [`Sink`](crate::Sink), which `open` checks.
#[derive(Debug)]
#[must_use]
pub struct Builder<S> {
    pub(crate) link: Link,
    pub(crate) settings: S,
}

impl<S> Builder<S> {
    pub(crate) fn new(side: Side, endpoint: impl ToString, settings: S) -> Self {
        let link = Link { side, endpoints: vec![endpoint.to_string()], ..Link::default() };
        Self { link, settings }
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
