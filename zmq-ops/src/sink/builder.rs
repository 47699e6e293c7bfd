use std::time::Duration;

use derive_setters::Setters;
use zmtp_mio::WhenFull;

use super::batch::Batches;
use super::encoder::{Addresser, Encoder};
use super::outlet::{Audience, Outlet};
use super::pipeline::Pipeline;
use super::resend::Backlog;
use super::shared::Shared;
use super::{Encoding, Select, Sink};
use crate::link::{Link, SETTLE, Side, Sockets, either, link_options};
use crate::{Error, Progress, Template};

const BATCH_LINGER: Duration = Duration::from_millis(100);

/// The socket type of a [`Sink`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum SinkMode {
    /// PUB: each message goes to every subscriber that wants it.
    #[default]
    Pub,
    /// PUSH: each message goes to one peer, in turn.
    Push,
}

/// The options of a [`Sink`], which [`open`](Self::open) checks. Start with [`Sink::connect`] or
/// [`Sink::bind`]; the default connects, and has no endpoint yet.
#[derive(Debug, Default, Setters)]
#[setters(strip_option)]
#[must_use]
pub struct SinkBuilder {
    /// PUB, the default, or PUSH.
    mode: SinkMode,
    /// How an event becomes a payload.
    encoding: Encoding,
    /// Sends one frame, as Tenzir does: the prefix, then the payload, with nothing between.
    prefix: Option<Template>,
    /// Sends two frames, as rekuiper does: topic and payload. An empty topic is left out.
    pub(crate) topic: Option<Template>,
    /// Makes the payload from the event, or from the array of a batch.
    pub(crate) data_template: Option<Template>,
    /// Sends arrays of up to this many events of one topic. They leave sooner when the linger time
    /// is up, or when the open batches hold 4 MiB in all.
    batch: Option<usize>,
    /// The longest that an event waits in a batch; 100 ms by default.
    batch_linger: Option<Duration>,
    /// Whether to send only while someone is subscribed, at the start and after the last subscriber
    /// has left. On by default.
    monitor: Option<bool>,
    /// How many subscribers, or peers in the push mode, to wait for at the start; 1 by default.
    subscribers: Option<usize>,
    /// How long to wait for them before [`Error::NoSubscribers`]; no limit by default.
    timeout: Option<Duration>,
    /// Whether to wait for a peer that has fallen behind, the default, or to drop and count.
    when_full: WhenFull,
    /// While the subscribers are gone, keeps up to 8 MiB of events, and sends them under this topic
    /// when one returns.
    pub(crate) resend_topic: Option<Template>,
    #[setters(skip)]
    pub(crate) select: Select,
    #[setters(skip)]
    link: Link,
}

impl SinkBuilder {
    pub(crate) fn new(side: Side, endpoint: impl ToString) -> Self {
        Self { link: Link::new(side, endpoint), ..Self::default() }
    }

    link_options!();

    /// Binds, or starts to connect. The wait for subscribers comes with the first event.
    pub fn open(self) -> Result<Sink, Error> {
        self.check().map_err(Error::Options)?;
        let (mut link, is_monitored) = (self.link, self.monitor != Some(false));
        link.options = link.options.when_full(self.when_full).linger(Duration::MAX);
        if self.mode == SinkMode::Pub && is_monitored {
            link.options = link.options.hold_for_subscribers(SETTLE);
        }
        let mut sockets = match self.mode {
            SinkMode::Pub => Sockets::Topical(link.socket()?),
            SinkMode::Push => Sockets::Queued(link.socket()?),
        };
        let endpoints = either!(&mut sockets, socket => link.attach(socket))?;
        let audience = is_monitored.then(|| Audience {
            size: self.subscribers.unwrap_or(1),
            timeout: self.timeout.unwrap_or(Duration::MAX),
        });
        let backlog = self.resend_topic.as_ref().map(|_| Backlog::new(self.when_full));
        let needs_timer = backlog.is_some() || self.batch.is_some_and(|size| size > 1);
        let pipeline = Pipeline {
            encoder: Encoder {
                encoding: self.encoding,
                data_template: self.data_template,
                prefixed: self.prefix.is_some(),
                buffer: Vec::new(),
            },
            addresser: Addresser::new(self.prefix.or(self.topic), self.resend_topic),
            select: Some(self.select).filter(|select| *select != Select::default()),
            batches: self
                .batch
                .map(|size| Batches::new(size, self.batch_linger.unwrap_or(BATCH_LINGER))),
            outlet: Outlet::new(sockets, audience, backlog, &link.stop),
            progress: Progress::default(),
            scanner: Default::default(),
            selected: Vec::new(),
        };
        let (encoding, progress) = (self.encoding, pipeline.progress.clone());
        let shared = Shared::start(pipeline, needs_timer)?;
        Ok(Sink { shared, endpoints, encoding, stop: link.stop, progress, serialized: Vec::new() })
    }

    fn check(&self) -> Result<(), &'static str> {
        let (prefix, topic, resend) =
            (self.prefix.is_some(), self.topic.is_some(), self.resend_topic.is_some());
        Err(if self.batch == Some(0) || self.subscribers == Some(0) {
            "a batch size or a number of subscribers must be at least 1"
        } else if prefix && (topic || resend) {
            "a prefix shares the payload's frame and a topic has its own; choose one"
        } else if self.encoding == Encoding::Blob && (prefix || topic || resend) {
            "the blob encoding replays whole messages, so it takes no prefix or topic"
        } else if self.data_template.is_some() && self.encoding != Encoding::Ndjson {
            "a data template makes the payload, so it takes no encoding"
        } else if self.batch.is_some() && matches!(self.encoding, Encoding::Raw | Encoding::Blob) {
            "a batch is a JSON array, so it needs the ndjson or json encoding"
        } else if self.batch_linger.is_some() && self.batch.is_none() {
            "a batch linger time needs a batch size"
        } else if self.monitor == Some(false)
            && (self.subscribers.is_some() || self.timeout.is_some() || resend)
        {
            "a number of subscribers, a timeout and a resend topic each need the monitor on"
        } else if resend && self.mode == SinkMode::Push {
            "a resend topic is for subscribers, which the push mode does not have"
        } else {
            return Ok(());
        })
    }
}
