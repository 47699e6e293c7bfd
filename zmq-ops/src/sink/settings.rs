use std::num::NonZeroUsize;
use std::time::Duration;

use zmtp_mio::WhenFull;

use super::batch::Batches;
use super::encoder::{Addresser, Encoder};
use super::outlet::{Audience, Outlet};
use super::pipeline::Pipeline;
use super::resend::Backlog;
use super::shared::Shared;
use super::{Encoding, Select, Sink};
use crate::link::{SETTLE, Sockets, either};
use crate::{Builder, Error, Progress, Template};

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

/// The part of a [`Builder`] that is particular to a [`Sink`].
#[derive(Debug, Default)]
pub struct SinkSettings {
    mode: SinkMode,
    encoding: Encoding,
    prefix: Option<Template>,
    pub(crate) topic: Option<Template>,
    pub(crate) data_template: Option<Template>,
    pub(crate) resend_topic: Option<Template>,
    pub(crate) select: Option<Select>,
    pub(crate) omit_empty: bool,
    batch: Option<NonZeroUsize>,
    batch_linger: Option<Duration>,
    unmonitored: bool,
    subscribers: Option<NonZeroUsize>,
    timeout: Option<Duration>,
    when_full: WhenFull,
}

impl Builder<SinkSettings> {
    /// PUB, the default, or PUSH.
    pub fn mode(mut self, mode: SinkMode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// How an event becomes a payload.
    pub fn encoding(mut self, encoding: Encoding) -> Self {
        self.settings.encoding = encoding;
        self
    }

    /// Sends one frame, as Tenzir does: the prefix, then the payload, with nothing between.
    pub fn prefix(mut self, prefix: Template) -> Self {
        self.settings.prefix = Some(prefix);
        self
    }

    /// Sends two frames, as rekuiper does: topic and payload. An empty topic is left out.
    pub fn topic(mut self, topic: Template) -> Self {
        self.settings.topic = Some(topic);
        self
    }

    /// Makes the payload from the event, or from the array of a batch.
    pub fn data_template(mut self, template: Template) -> Self {
        self.settings.data_template = Some(template);
        self
    }

    /// Sends arrays of up to `size` events of one topic. They leave sooner when the linger time is
    /// up, or when the open batches hold 4 MiB in all.
    pub fn batch(mut self, size: NonZeroUsize) -> Self {
        self.settings.batch = Some(size);
        self
    }

    /// The longest that an event waits in a batch; 100 ms by default.
    pub fn batch_linger(mut self, linger: Duration) -> Self {
        self.settings.batch_linger = Some(linger);
        self
    }

    /// Whether to send only while someone is subscribed, at the start and after the last subscriber
    /// has left. On by default.
    pub fn monitor(mut self, monitor: bool) -> Self {
        self.settings.unmonitored = !monitor;
        self
    }

    /// How many subscribers, or peers in the push mode, to wait for at the start; 1 by default.
    pub fn subscribers(mut self, count: NonZeroUsize) -> Self {
        self.settings.subscribers = Some(count);
        self
    }

    /// How long to wait for them before [`Error::NoSubscribers`]; no limit by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Whether to wait for a peer that has fallen behind, the default, or to drop and count.
    pub fn when_full(mut self, when_full: WhenFull) -> Self {
        self.settings.when_full = when_full;
        self
    }

    /// While the subscribers are gone, keeps up to 8 MiB of events, and sends them under this topic
    /// when one returns.
    pub fn resend_topic(mut self, topic: Template) -> Self {
        self.settings.resend_topic = Some(topic);
        self
    }

    /// Binds, or starts to connect. The wait for subscribers comes with the first event.
    pub fn open(self) -> Result<Sink, Error> {
        let Self { mut link, settings } = self;
        settings.check().map_err(Error::Options)?;
        link.options = link.options.when_full(settings.when_full).linger(Duration::MAX);
        if settings.mode == SinkMode::Pub && !settings.unmonitored {
            link.options = link.options.hold_for_subscribers(SETTLE);
        }
        let mut sockets = match settings.mode {
            SinkMode::Pub => Sockets::Topical(link.socket()?),
            SinkMode::Push => Sockets::Queued(link.socket()?),
        };
        let endpoints = either!(&mut sockets, socket => link.attach(socket))?;
        let audience = (!settings.unmonitored).then(|| Audience {
            size: settings.subscribers.map_or(1, NonZeroUsize::get),
            timeout: settings.timeout.unwrap_or(Duration::MAX),
        });
        let backlog = settings.resend_topic.as_ref().map(|_| Backlog::new(settings.when_full));
        let needs_timer = backlog.is_some() || settings.batch.is_some_and(|size| size.get() > 1);
        let pipeline = Pipeline {
            encoder: Encoder {
                encoding: settings.encoding,
                data_template: settings.data_template,
                prefixed: settings.prefix.is_some(),
                buffer: Vec::new(),
            },
            addresser: Addresser::new(settings.prefix.or(settings.topic), settings.resend_topic),
            select: settings.select,
            omit_empty: settings.omit_empty,
            batches: settings
                .batch
                .map(|size| Batches::new(size, settings.batch_linger.unwrap_or(BATCH_LINGER))),
            outlet: Outlet::new(sockets, audience, backlog, &link.stop),
            progress: Progress::default(),
            scanner: Default::default(),
            selected: Vec::new(),
        };
        let (encoding, progress) = (settings.encoding, pipeline.progress.clone());
        let shared = Shared::start(pipeline, needs_timer)?;
        Ok(Sink { shared, endpoints, encoding, stop: link.stop, progress, serialized: Vec::new() })
    }
}

impl SinkSettings {
    fn check(&self) -> Result<(), &'static str> {
        let (prefix, topic, resend) =
            (self.prefix.is_some(), self.topic.is_some(), self.resend_topic.is_some());
        Err(if prefix && (topic || resend) {
            "a prefix shares the payload's frame and a topic has its own; choose one"
        } else if self.encoding == Encoding::Blob && (prefix || topic || resend) {
            "the blob encoding replays whole messages, so it takes no prefix or topic"
        } else if self.data_template.is_some() && self.encoding != Encoding::Ndjson {
            "a data template makes the payload, so it takes no encoding"
        } else if self.batch.is_some() && matches!(self.encoding, Encoding::Raw | Encoding::Blob) {
            "a batch is a JSON array, so it needs the ndjson or json encoding"
        } else if self.batch_linger.is_some() && self.batch.is_none() {
            "a batch linger time needs a batch size"
        } else if self.unmonitored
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
