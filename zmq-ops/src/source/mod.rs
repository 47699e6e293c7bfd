//! `from` and `accept`.

mod builder;
mod decoder;
mod envelope;
mod events;
mod filter;
mod format;
mod quota;
mod syslog;

use std::io::Write;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use zmtp_mio::{Endpoint, Error as SocketError, Pull, Sub};

use crate::link::{Side, Sockets, Unreached, either};
use crate::stop::Watch;
use crate::{Error, Progress, Stop, Totals};
pub use builder::{SourceBuilder, SourceMode};
use decoder::Decoder;
pub use events::{Event, Events, OnError};
pub use format::{Format, Parser};
use quota::Quota;

/// Output is written in pieces of this size, and whenever no more input is ready.
const WRITE_SIZE: usize = 60 << 10;

/// How long a stopped source goes on reading if messages never pause.
const DRAIN_TIME: Duration = Duration::from_millis(200);

/// A source has nothing to deliver, so it waits only briefly for its peers to close their side.
const CLOSE_TIME: Duration = Duration::from_secs(1);

/// Receives messages and gives out their events, in order.
///
/// Both framings are understood. One frame is a prefix followed by a payload. Of several frames,
/// the first is the topic (except in the pull mode) and each other one is a payload.
#[derive(Debug)]
pub struct Source {
    sockets: Sockets<Sub, Pull>,
    endpoints: Vec<Endpoint>,
    /// The start of the envelope for each endpoint, if there are envelopes.
    envelopes: Vec<Vec<u8>>,
    decoder: Decoder,
    /// How many of the decoder's events have been given out.
    given: usize,
    quota: Arc<Quota>,
    stop: Stop,
    _watch: Arc<Watch>,
    /// Taken when a timeout is reported, so that this happens once.
    unreached: Option<Unreached>,
    drain_until: Option<Instant>,
    progress: Progress,
    unmatched: u64,
    cut_short: u64,
}

impl Source {
    /// `from`: connects to a publisher, and reconnects by itself.
    pub fn connect(endpoint: impl ToString) -> SourceBuilder {
        SourceBuilder::new(Side::Connect, endpoint)
    }

    /// `accept`: binds, for publishers to connect.
    pub fn bind(endpoint: impl ToString) -> SourceBuilder {
        SourceBuilder::new(Side::Bind, endpoint)
    }

    /// The endpoints, with the real port where any was asked for.
    pub fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }

    /// Its running counts.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// Waits for the next event. `None` means stopped, or ended by the count or the timeout.
    pub fn recv(&mut self) -> Result<Option<Event<'_>>, Error> {
        while self.given == self.decoder.events.len() {
            self.forget_events();
            if !self.receive(&mut |_| Ok(()))? {
                return Ok(None);
            }
        }
        let mut event = self.decoder.events.get(self.given);
        event.topic = &self.decoder.topic;
        self.given += 1;
        Ok(Some(event))
    }

    /// The events as values of your own type. One that does not fit is an [`Error::Rejected`],
    /// and the iterator goes on.
    pub fn deserialized<T: DeserializeOwned>(&mut self) -> impl Iterator<Item = Result<T, Error>> {
        std::iter::from_fn(|| self.recv().transpose().map(|event| event?.deserialize()))
    }

    /// Writes the events, one a line, until the source ends. It buffers by itself, and flushes
    /// whenever no more input is ready.
    pub fn write_to(&mut self, out: impl Write + Send) -> Result<(), Error> {
        write_from_all(std::slice::from_mut(self), out)
    }

    /// Closes the socket, and reports what was received and what was left unread.
    pub fn close(self) -> Result<Totals, Error> {
        let partly_read = self.cut_short + u64::from(self.given < self.decoder.events.len());
        let unread =
            Totals::of_closed(either!(self.sockets, socket => socket.close_timeout(CLOSE_TIME)))?
                .unread;
        Ok(Totals {
            unmatched: self.unmatched,
            unread: unread + partly_read,
            ..self.progress.totals()
        })
    }

    fn forget_events(&mut self) {
        self.decoder.events.truncate(0);
        self.given = 0;
    }

    fn write_lines(&mut self, out: &Mutex<impl Write>) -> Result<(), Error> {
        let mut write = |source: &mut Self| {
            let lines = source.decoder.events.lines_from(source.given);
            if !lines.is_empty() {
                let mut out = out.lock();
                let written = out.write_all(lines).and_then(|()| out.flush());
                source.forget_events();
                written.map_err(Error::Write)?;
            }
            Ok(())
        };
        let ended = loop {
            match self.receive(&mut write) {
                Ok(true) if self.decoder.events.lines_from(0).len() >= WRITE_SIZE => write(self)?,
                Ok(true) => {}
                ended => break ended,
            }
        };
        write(self).and(ended.map(drop))
    }

    /// Adds the events of the next wanted message, or returns `false` at the end.
    #[inline]
    fn receive(
        &mut self,
        before_waiting: &mut impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        if self.decoder.events.failure.is_some() {
            return Err(Error::rejected(self.decoder.events.failure.take().unwrap_or_default()));
        }
        let (mut lull, mut wait) = (None, None);
        loop {
            let stopped = self.stop.is_stopped();
            if self.quota.ended.is_stopped() || (stopped && self.has_drained()) {
                return self.judge_timeout().map(|()| false);
            }
            let before = self.decoder.events.len();
            match self.decode_next(wait.take().filter(|_| !stopped)) {
                Ok(true) => {
                    self.account(before);
                    return Ok(true);
                }
                Ok(false) => {
                    self.unmatched += 1;
                    // A flood of unwanted messages must hold up neither the output nor the timeout.
                    if self.unmatched.is_multiple_of(1024) {
                        before_waiting(self)?;
                        self.quota.patience(&mut lull);
                    }
                }
                Err(SocketError::WouldBlock) if stopped => return Ok(false),
                Err(SocketError::WouldBlock | SocketError::TimedOut) => {
                    before_waiting(self)?;
                    wait = Some(self.quota.patience(&mut lull));
                }
                Err(SocketError::Interrupted) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// A timeout is a good end only for a feed that was reached, and owes no more events.
    #[cold]
    fn judge_timeout(&mut self) -> Result<(), Error> {
        let (Some(&waited), Some(unreached)) = (self.quota.timed_out.get(), self.unreached.take())
        else {
            return Ok(());
        };
        // The thread that follows the connections may be behind.
        let had_peer = self.progress.totals().events > 0
            || either!(&self.sockets, socket => socket.peers() > 0);
        match (unreached.lock().take(), self.quota.missing()) {
            (Some(last_try), _) if !had_peer => Err(Error::NeverConnected { last_try, waited }),
            (_, 0) => Ok(()),
            (_, missing) => Err(Error::TooFewEvents { missing, waited }),
        }
    }

    #[cold]
    fn has_drained(&mut self) -> bool {
        let now = Instant::now();
        now > *self.drain_until.get_or_insert(now + DRAIN_TIME)
    }

    /// Returns whether the message was wanted.
    #[inline]
    fn decode_next(&mut self, wait: Option<Duration>) -> Result<bool, SocketError> {
        if self.envelopes.len() > 1 {
            return self.decode_with_url(wait);
        }
        let message = match wait {
            None => either!(&mut self.sockets, socket => socket.try_recv_ref()),
            Some(wait) => either!(&mut self.sockets, socket => socket.recv_ref_timeout(wait)),
        };
        Ok(self.decoder.decode(message?))
    }

    /// The envelope names the endpoint, which the socket cannot tell while it lends a message.
    fn decode_with_url(&mut self, wait: Option<Duration>) -> Result<bool, SocketError> {
        let (message, peer) = either!(&mut self.sockets, socket => {
            (match wait { None => socket.try_recv(), Some(wait) => socket.recv_timeout(wait) }?, socket.last_peer())
        });
        let through =
            self.endpoints.iter().position(|ours| peer.is_some_and(|peer| peer.endpoint() == ours));
        self.envelopes[through.unwrap_or(0)].clone_into(&mut self.decoder.events.head);
        Ok(self.decoder.decode(message.as_ref()))
    }

    /// Counts the events after the first `before`, and cuts off those that the count does not allow.
    #[inline]
    fn account(&mut self, before: usize) {
        let events = &mut self.decoder.events;
        let granted = self.quota.grant(events.len() - before);
        if before + granted < events.len() {
            events.truncate(before + granted);
            self.cut_short += 1;
        }
        self.progress.add(granted as u64, std::mem::take(&mut events.rejected));
    }
}

/// As [`Source::write_to`], for several sources at once. Lines are never mixed. The count and the
/// timeout of the first source apply to them all together, and an error ends them all.
pub fn write_from_all(sources: &mut [Source], out: impl Write + Send) -> Result<(), Error> {
    let out = Mutex::new(out);
    let quota = match sources {
        [] => return Ok(()),
        [only] => return only.write_lines(&out),
        [first, ..] => first.quota.clone(),
    };
    let run = |source: &mut Source| {
        source.quota = quota.clone();
        let _watch = either!(&source.sockets, socket => quota.ended.interrupt(socket));
        source.write_lines(&out).inspect_err(|_| quota.ended.stop())
    };
    thread::scope(|scope| {
        let threads: Vec<_> =
            sources.iter_mut().map(|source| scope.spawn(|| run(source))).collect();
        threads.into_iter().try_for_each(|thread| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}
