//! A sink's socket, and every way in which sending waits or gives up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use zmtp_mio::{Error as SocketError, Pub, Push, WhenFull};

use super::resend::Backlog;
use crate::link::{Sockets, either};
use crate::stop::Watch;
use crate::{Error, Stop, Totals};

/// How long a stopped sink waits for a peer that takes nothing.
const GRACE: Duration = Duration::from_secs(2);

const MOMENT: Duration = Duration::from_millis(50);

/// Whom to wait for at the start.
#[derive(Debug, Clone, Copy)]
pub(super) struct Audience {
    pub(super) size: usize,
    pub(super) timeout: Duration,
}

#[derive(Debug)]
pub(super) struct Outlet {
    sockets: Sockets<Pub, Push>,
    /// `None` once it has come.
    awaited: Option<Audience>,
    backlog: Option<Backlog>,
    stop: Stop,
    _watch: Arc<Watch>,
    /// Waiting is bounded even without a stop.
    pub(super) hurried: bool,
    gave_up: bool,
    dropped: u64,
}

impl Outlet {
    pub(super) fn new(
        sockets: Sockets<Pub, Push>,
        awaited: Option<Audience>,
        backlog: Option<Backlog>,
        stop: &Stop,
    ) -> Self {
        let _watch = either!(&sockets, socket => stop.interrupt(socket));
        Self {
            sockets,
            awaited,
            backlog,
            stop: stop.clone(),
            _watch,
            hurried: false,
            gave_up: false,
            dropped: 0,
        }
    }

    /// How many peers would be sent to.
    fn listeners(&self) -> usize {
        match &self.sockets {
            Sockets::Topical(socket) => socket.subscribers(),
            Sockets::Queued(socket) => socket.peers(),
        }
    }

    fn announce_wait(&self, count: usize) {
        match (&self.sockets, count) {
            (Sockets::Topical(_), 1) => tracing::info!("waiting for a subscriber"),
            (Sockets::Topical(_), _) => tracing::info!("waiting for {count} subscribers"),
            (Sockets::Queued(_), 1) => tracing::info!("waiting for a peer"),
            (Sockets::Queued(_), _) => tracing::info!("waiting for {count} peers"),
        }
    }

    fn is_ending(&self) -> bool {
        self.hurried || self.stop.is_stopped()
    }

    /// Waits for the first subscribers, if that is still to do.
    #[inline]
    pub(super) fn start(&mut self) -> Result<(), Error> {
        self.awaited.map_or(Ok(()), |audience| self.wait_for(audience))
    }

    #[cold]
    fn wait_for(&mut self, Audience { size, timeout }: Audience) -> Result<(), Error> {
        if self.is_ending() {
            return Err(Error::Stopped);
        }
        self.announce_wait(size);
        match &mut self.sockets {
            Sockets::Topical(socket) => socket.wait_for_subscribers(size, timeout),
            Sockets::Queued(socket) => socket.wait_for_peers(size, timeout),
        }
        .map_err(|error| match error {
            SocketError::TimedOut => {
                Error::NoSubscribers { found: self.listeners(), wanted: size, waited: timeout }
            }
            SocketError::Interrupted => Error::Stopped,
            other => other.into(),
        })?;
        self.awaited = None;
        Ok(())
    }

    /// Sends `payload` under `topic`, or alone if that is empty.
    #[inline]
    pub(super) fn send_under(&mut self, topic: &[u8], payload: &[u8]) -> Result<(), Error> {
        if topic.is_empty() { self.send(&[payload]) } else { self.send(&[topic, payload]) }
    }

    #[inline]
    pub(super) fn send(&mut self, frames: &[&[u8]]) -> Result<(), Error> {
        let sent = match frames {
            _ if self.gave_up => Err(SocketError::WouldBlock),
            [only] => either!(&mut self.sockets, socket => socket.try_send(only)),
            _ => either!(&mut self.sockets, socket => socket.try_send_multipart(frames)),
        };
        if let Err(SocketError::WouldBlock) = sent {
            let sent = self.wait(|sockets, time| either!(sockets, socket => socket.send_multipart_timeout(frames, time)))?;
            self.dropped += u64::from(!sent);
            return Ok(());
        }
        Ok(sent?)
    }

    /// Waits for `call` without limit or, once stopped, for as long as a peer keeps taking bytes.
    /// Returns whether it succeeded.
    #[cold]
    fn wait(
        &mut self,
        mut call: impl FnMut(&mut Sockets<Pub, Push>, Duration) -> Result<(), SocketError>,
    ) -> Result<bool, Error> {
        let queued =
            |outlet: &Self| either!(&outlet.sockets, socket => socket.stats().queued_bytes);
        while !self.gave_up {
            let (ending, alone) = (self.is_ending(), self.listeners() == 0);
            let before = ending.then(|| queued(self));
            // A first short wait keeps a passing hitch out of the log.
            let time = if ending && !alone { GRACE } else { MOMENT };
            let mut result = call(&mut self.sockets, time);
            if !ending && matches!(result, Err(SocketError::TimedOut)) {
                if self.listeners() == 0 {
                    self.announce_wait(1);
                }
                result = call(&mut self.sockets, Duration::MAX);
            }
            match result {
                Ok(()) => return Ok(true),
                Err(SocketError::TimedOut) => self.gave_up = alone || before == Some(queued(self)),
                Err(SocketError::Interrupted) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }

    /// Takes the message into the backlog if no one is there to get it. Returns whether it did.
    #[inline]
    pub(super) fn hold_back(&mut self, topic: &[u8], payload: &[u8]) -> Result<bool, Error> {
        if self.backlog.is_none() {
            return Ok(false);
        }
        let alone = self.listeners() == 0;
        match &mut self.backlog {
            Some(backlog) if alone && !backlog.is_full() => backlog.push(topic, payload),
            Some(backlog) if alone && backlog.when_full == WhenFull::Drop => self.dropped += 1,
            _ if alone => self.resend().and_then(|()| self.send_under(topic, payload))?,
            _ => self.resend()?,
        }
        Ok(alone)
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.backlog.as_ref()?.next_look
    }

    pub(super) fn resend_if_subscribed(&mut self) -> Result<(), Error> {
        let alone = self.listeners() == 0;
        match &mut self.backlog {
            Some(backlog) if alone && backlog.next_look.is_some() => backlog.look_later(),
            _ => self.resend()?,
        }
        Ok(())
    }

    /// Sends the backlog, waiting for a subscriber if need be.
    fn resend(&mut self) -> Result<(), Error> {
        let held = self.backlog.as_mut().map(Backlog::take).unwrap_or_default();
        held.iter().try_for_each(|(topic, payload)| self.send_under(topic, payload))
    }

    /// Waits until everything is written, and returns whether it was.
    pub(super) fn flush(&mut self) -> Result<bool, Error> {
        self.resend()?;
        self.wait(|sockets, time| either!(sockets, socket => socket.flush_timeout(time)))
    }

    pub(super) fn close(mut self) -> Result<Totals, Error> {
        let time = match self.flush()? {
            true if self.is_ending() => GRACE,
            true => Duration::MAX,
            false => MOMENT,
        };
        let totals =
            Totals::of_closed(either!(self.sockets, socket => socket.close_timeout(time)))?;
        Ok(Totals { dropped: totals.dropped + self.dropped, ..totals })
    }
}
