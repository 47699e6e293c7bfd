use std::sync::Arc;
use std::time::Duration;

use derive_setters::Setters;
use zmtp_mio::Sub;

use super::decoder::Decoder;
use super::filter::Filter;
use super::quota::Quota;
use super::{Events, Format, OnError, Parser, Source, envelope};
use crate::link::{Link, Side, Sockets, either, link_options};
use crate::{Error, Progress};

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

/// The options of a [`Source`], which [`open`](Self::open) checks. Start with [`Source::connect`]
/// or [`Source::bind`]; the default connects, and has no endpoint yet.
#[derive(derive_more::Debug, Default, Setters)]
#[setters(strip_option)]
#[must_use]
pub struct SourceBuilder {
    /// SUB, the default, or PULL.
    mode: SourceMode,
    /// Leaves the prefix or channel of a one-frame message in its payload.
    keep_prefix: bool,
    /// How to read payloads. The default is [`Format::Blob`], or in an envelope, text.
    read: Option<Format>,
    /// Wraps each event as nsyslog does, under this id. [`Format::Json`] then gives one event for
    /// each payload: its value, arrays whole, or else its text.
    #[setters(into)]
    envelope: Option<String>,
    /// What to do with a payload that does not parse.
    on_error: OnError,
    /// Ends after this many events, kept errors included.
    count: Option<u64>,
    /// Ends after this long with no message. That is [`Error::NeverConnected`] if the source
    /// connects and has never had a peer, and [`Error::TooFewEvents`] if there is a count.
    timeout: Option<Duration>,
    #[setters(skip)]
    prefixes: Vec<Vec<u8>>,
    #[setters(skip)]
    channels: Vec<String>,
    #[setters(skip)]
    #[debug(skip)]
    parser: Option<Box<dyn Parser>>,
    #[setters(skip)]
    link: Link,
}

impl SourceBuilder {
    pub(super) fn new(side: Side, endpoint: impl ToString) -> Self {
        Self { link: Link::new(side, endpoint), ..Self::default() }
    }

    link_options!();

    /// Subscribes to messages that start with these bytes; without any, to everything. The longest
    /// match is stripped from a message of one frame.
    pub fn prefix(mut self, prefix: impl AsRef<[u8]>) -> Self {
        self.prefixes.push(prefix.as_ref().to_vec());
        self
    }

    /// Subscribes to whole topics that match `pattern`, in which `*` and `?` are wildcards. The
    /// topic of a one-frame message is what comes before its first space, `{` or `[`.
    pub fn channel(mut self, pattern: impl Into<String>) -> Self {
        self.channels.push(pattern.into());
        self
    }

    /// Reads payloads with a parser of your own, in place of any format.
    pub fn parser(mut self, parser: impl Parser + 'static) -> Self {
        self.parser = Some(Box::new(parser));
        self
    }

    /// Binds, or starts to connect. It does not wait for a peer.
    pub fn open(self) -> Result<Source, Error> {
        self.check().map_err(Error::Options)?;
        let link = self.link;
        let (filter, subscriptions) = Filter::new(self.prefixes, &self.channels);
        let mut sockets = match self.mode {
            SourceMode::Pull => Sockets::Queued(link.socket()?),
            SourceMode::Sub => {
                let mut socket = link.socket::<Sub>()?;
                subscriptions.iter().try_for_each(|prefix| socket.subscribe(prefix))?;
                Sockets::Topical(socket)
            }
        };
        let endpoints = either!(&mut sockets, socket => link.attach(socket))?;
        let head = |url| Some(envelope::head(self.envelope.as_ref()?, self.mode, url));
        let envelopes: Vec<_> = endpoints.iter().filter_map(head).collect();
        let mut events = Events::default();
        events.on_error = self.on_error;
        events.head = envelopes.first().cloned().unwrap_or_default();
        let parser = self.parser.or_else(|| match (self.read, &self.envelope) {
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
                mode: self.mode,
                filter,
                keep_prefix: self.keep_prefix,
                parser,
                events,
                topic: Vec::new(),
            },
            given: 0,
            quota: Arc::new(Quota::new(self.count, self.timeout)),
            stop: link.stop,
            drain_until: None,
            progress: Progress::default(),
            unmatched: 0,
            cut_short: 0,
        })
    }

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
