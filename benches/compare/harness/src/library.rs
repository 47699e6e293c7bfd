//! What an implementation provides to the workloads.

use std::fmt;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use anyhow::Result;

use crate::{Pattern, Report, Work};

/// One implementation with one choice of settings. What it leaves out shows as unsupported.
///
/// Everything is async so that a workload is written once. A blocking implementation simply blocks,
/// and keeps the default [`block_on`](Self::block_on) and [`sleep`](Self::sleep).
#[allow(unused_variables)]
pub trait Library: Sync {
    /// Runs one role on the calling thread.
    fn block_on<F: Future>(&self, role: F) -> F::Output {
        without_runtime(role)
    }

    /// Sleeps while connections make progress.
    async fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        unsupported::<Never>()
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        unsupported::<Never>()
    }

    /// A publisher that waits for a full subscriber and never drops.
    async fn publisher(&self, link: Link<'_>, subscriptions: usize) -> Result<impl Sender> {
        unsupported::<Never>()
    }

    /// Subscribes in the order given.
    async fn subscriber(&self, link: Link<'_>, prefixes: &[&[u8]]) -> Result<impl Receiver> {
        unsupported::<Never>()
    }

    async fn dealer(&self, link: Link<'_>) -> Result<impl Sender + Receiver> {
        unsupported::<Never>()
    }

    /// Echoes for ever on a ROUTER.
    async fn router(&self, link: Link<'_>) -> Result<()> {
        unsupported()
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        unsupported::<Never>()
    }

    /// Echoes for ever on a REP.
    async fn rep(&self, link: Link<'_>) -> Result<()> {
        unsupported()
    }

    /// Forwards for ever from a PULL at `front` to a PUSH at `back`.
    async fn proxy(&self, front: Link<'_>, back: Link<'_>) -> Result<()> {
        unsupported()
    }
}

/// Runs a role whose calls all block instead of awaiting.
pub fn without_runtime<F: Future>(role: F) -> F::Output {
    match pin!(role).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("an implementation that awaits must bring a runtime"),
    }
}

/// Bodies are `'static`, so an implementation that can queue them without a copy may.
pub trait Sender {
    async fn send(&mut self, body: &'static [u8]) -> Result<()>;

    async fn send_topic(&mut self, _topic: &'static [u8], _body: &'static [u8]) -> Result<()> {
        unsupported()
    }

    /// Called before a pause, for implementations that do not send their tail by themselves.
    async fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

pub trait Receiver {
    async fn recv(&mut self) -> Result<Digest>;
}

pub trait Requester {
    async fn request(&mut self, body: &'static [u8]) -> Result<Digest>;
}

impl<S: Sender + Receiver> Requester for S {
    async fn request(&mut self, body: &'static [u8]) -> Result<Digest> {
        self.send(body).await?;
        self.flush().await?;
        self.recv().await
    }
}

/// Where and how to open a socket.
#[derive(Clone, Copy, Debug)]
pub struct Link<'a> {
    pub work: Work,
    pub side: Side,
    pub endpoint: &'a str,
}

/// Under CURVE, the side that binds is the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Bind,
    Connect,
}

impl Link<'_> {
    /// The endpoint without its scheme.
    pub fn address(&self) -> &str {
        self.endpoint.rsplit("://").next().unwrap_or_default()
    }

    /// Lets the other side connect. An implementation calls it as soon as it has bound.
    pub fn listening(&self) {
        Report::Listening.send();
    }

    /// A queue limit, in messages, for implementations that count messages: deep enough for full
    /// batches, but not so deep that a run only fills it.
    pub fn high_water_mark(&self) -> usize {
        match self.work.pattern {
            Pattern::FanIn(_) | Pattern::FanOut(100..) => 1000,
            _ => ((16 << 20) / self.work.sizes.median()).clamp(2, 16_384),
        }
    }
}

/// The length and checksum of a message. Making one reads every byte.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    pub(crate) len: usize,
    pub(crate) sum: u64,
}

impl Digest {
    #[inline]
    pub fn of(frame: &[u8]) -> Self {
        Self::default().and(frame)
    }

    #[inline]
    pub fn of_frames(frames: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let frames = frames.into_iter();
        frames.fold(Self::default(), |digest, frame| digest.and(frame.as_ref()))
    }

    /// Adds a frame.
    #[inline]
    pub fn and(self, frame: &[u8]) -> Self {
        let (words, rest) = frame.as_chunks();
        let words = words.iter().map(|word| u64::from_le_bytes(*word));
        let sum = words.fold(self.sum, u64::wrapping_add);
        Self {
            len: self.len + frame.len(),
            sum: (rest.iter()).fold(sum, |sum, &byte| sum.wrapping_add(byte.into())),
        }
    }
}

/// The implementation cannot do this work with these settings.
#[derive(Debug)]
pub struct Unsupported;

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("unsupported")
    }
}

impl std::error::Error for Unsupported {}

pub fn unsupported<T>() -> Result<T> {
    Err(Unsupported.into())
}

enum Never {}

impl Sender for Never {
    async fn send(&mut self, _: &'static [u8]) -> Result<()> {
        match *self {}
    }
}

impl Receiver for Never {
    async fn recv(&mut self) -> Result<Digest> {
        match *self {}
    }
}
