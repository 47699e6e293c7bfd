use std::sync::Arc;
use std::time::Duration;

use zmtp_mio::Sub;

use super::decoder::Decoder;
use super::filter::Filter;
use super::quota::Quota;
use super::{Events, Format, OnError, Parser, Source, envelope};
use crate::link::{Sockets, either};
use crate::{Builder, Error, Progress};

/// The socket type of a [`Source`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum SourceMode {
    /// SUB: every message of a publisher that matches a prefix or channel.
    #[default]
    Sub,
    /// PULL: a share of a PUSH socket's messages.
    Pull,
}

/// The part of a [`Builder`] that is particular to a [`Source`].
#[derive(Debug, Default)]
pub struct SourceSettings {
    mode: SourceMode,
    prefixes: Vec<Vec<u8>>,
    keep_prefix: bool,
    channels: Vec<String>,
    format: Option<Format>,
    parser: Option<Box<dyn Parser>>,
    envelope_id: Option<String>,
    on_error: OnError,
    count: Option<u64>,
    timeout: Option<Duration>,
}

impl Builder<SourceSettings> {
    /// SUB, the default, or PULL.
    pub fn mode(mut self, mode: SourceMode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// Subscribes to messages that start with these bytes; without any, to everything. The longest
    /// match is stripped from a message of one frame.
    pub fn prefix(mut self, prefix: impl AsRef<[u8]>) -> Self {
        self.settings.prefixes.push(prefix.as_ref().to_vec());
        self
    }

    /// Leaves the prefix or channel of a one-frame message in its payload.
    pub fn keep_prefix(mut self, keep: bool) -> Self {
        self.settings.keep_prefix = keep;
        self
    }

    /// Subscribes to whole topics that match `pattern`, in which `*` and `?` are wildcards. The
    /// topic of a one-frame message is what comes before its first space, `{` or `[`.
    pub fn channel(mut self, pattern: impl Into<String>) -> Self {
        self.settings.channels.push(pattern.into());
        self
    }

    /// How to read payloads. The default is [`Format::Blob`], or in an envelope, text.
    pub fn read(mut self, format: Format) -> Self {
        self.settings.format = Some(format);
        self
    }

    /// Reads payloads with a parser of your own, in place of any format.
    pub fn parser(mut self, parser: impl Parser + 'static) -> Self {
        self.settings.parser = Some(Box::new(parser));
        self
    }

    /// Wraps each event as nsyslog does, under this id. [`Format::Json`] then gives one event for
    /// each payload: its value, arrays whole, or else its text.
    pub fn envelope(mut self, id: impl Into<String>) -> Self {
        self.settings.envelope_id = Some(id.into());
        self
    }

    /// What to do with a payload that does not parse.
    pub fn on_error(mut self, on_error: OnError) -> Self {
        self.settings.on_error = on_error;
        self
    }

    /// Ends after this many events, kept errors included.
    pub fn count(mut self, events: u64) -> Self {
        self.settings.count = Some(events);
        self
    }

    /// Ends after this long with no message. That is [`Error::NeverConnected`] if the source
    /// connects and has never had a peer, and [`Error::TooFewEvents`] if there is a count.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Binds, or starts to connect. It does not wait for a peer.
    pub fn open(self) -> Result<Source, Error> {
        let Self { link, settings } = self;
        settings.check().map_err(Error::Options)?;
        let (filter, subscriptions) = Filter::new(settings.prefixes, &settings.channels);
        let mut sockets = match settings.mode {
            SourceMode::Pull => Sockets::Queued(link.socket()?),
            SourceMode::Sub => {
                let mut socket = link.socket::<Sub>()?;
                subscriptions.iter().try_for_each(|prefix| socket.subscribe(prefix))?;
                Sockets::Topical(socket)
            }
        };
        let endpoints = either!(&mut sockets, socket => link.attach(socket))?;
        let head = |url| Some(envelope::head(settings.envelope_id.as_ref()?, settings.mode, url));
        let envelopes: Vec<_> = endpoints.iter().filter_map(head).collect();
        let mut events = Events::default();
        events.on_error = settings.on_error;
        events.head = envelopes.first().cloned().unwrap_or_default();
        let parser = settings.parser.or_else(|| match (settings.format, &settings.envelope_id) {
            (None | Some(Format::Raw), Some(_)) => Some(Box::new(envelope::as_text)),
            (Some(Format::Json), Some(_)) => Some(Box::new(envelope::as_value)),
            (None | Some(Format::Blob), _) => None,
            (Some(format), _) => Some(Box::new(format)),
        });
        Ok(Source {
            _watch: either!(&sockets, socket => link.stop.interrupt(socket)),
            unreached: Some(link.unreached),
            sockets,
            endpoints,
            envelopes,
            decoder: Decoder {
                mode: settings.mode,
                filter,
                keep_prefix: settings.keep_prefix,
                parser,
                events,
                topic: Vec::new(),
            },
            given: 0,
            quota: Arc::new(Quota::new(settings.count, settings.timeout)),
            stop: link.stop,
            drain_until: None,
            progress: Progress::default(),
            unmatched: 0,
            cut_short: 0,
        })
    }
}

impl SourceSettings {
    fn check(&self) -> Result<(), &'static str> {
        let (prefixes, channels) = (!self.prefixes.is_empty(), !self.channels.is_empty());
        if self.mode == SourceMode::Pull && (prefixes || channels || self.keep_prefix) {
            return Err(
                "prefixes and channels are subscriptions, which the pull mode does not have",
            );
        }
        if prefixes && channels {
            return Err(
                "subscribe either by prefix or by channel; the channel `logs*` matches by prefix",
            );
        }
        Ok(())
    }
}
