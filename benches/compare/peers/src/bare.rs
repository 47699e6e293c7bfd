//! The limit: a blocking socket, a length before each body, and buffers that are never freed.

use std::fs::File;
use std::future::ready;
use std::io::{IoSlice, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};

use anyhow::{Result, ensure};
use harness::{
    Calls, Digest, Job, Library, Link, Pattern, Receiver, Requester, Security, Sender, Side,
    Transport, unsupported,
};

/// Which does better depends on the size of the messages and on TCP's congestion control.
#[derive(Clone, Copy)]
pub enum Writes {
    /// No write is larger than one loopback segment.
    Segments,
    /// Large batches, and a large body in one write.
    Whole,
}

pub fn run(job: &Job, writes: Writes) -> Result<()> {
    let work = job.work;
    let one_to_one = work.pattern == Pattern::Pipeline || work.pattern.is_timed();
    if !one_to_one || work.calls == Calls::Async || work.security == Security::Curve {
        return unsupported();
    }
    job.run(writes)
}

const HEADER: usize = size_of::<u32>();

struct Socket {
    stream: File,
    batch: usize,
    largest_write: usize,
    output: Vec<u8>,
    input: Vec<u8>,
    unread: Range<usize>,
}

impl Writes {
    fn open(self, link: Link<'_>) -> Result<Socket> {
        let tcp = |stream: TcpStream| stream.set_nodelay(true).map(|()| OwnedFd::from(stream));
        let stream = match (link.work.transport, link.side) {
            (Transport::Tcp, Side::Connect) => tcp(TcpStream::connect(link.address())?)?,
            (Transport::Tcp, Side::Bind) => {
                let listener = TcpListener::bind(link.address())?;
                link.listening();
                tcp(listener.accept()?.0)?
            }
            (Transport::Ipc, Side::Connect) => UnixStream::connect(link.address())?.into(),
            (Transport::Ipc, Side::Bind) => {
                let listener = UnixListener::bind(link.address())?;
                link.listening();
                listener.accept()?.0.into()
            }
            (Transport::Inproc, _) => return unsupported(),
        };
        let (batch, largest_write) = match self {
            Self::Segments => (64_000, 64_000),
            Self::Whole => (256 << 10, usize::MAX),
        };
        Ok(Socket {
            stream: stream.into(),
            batch,
            largest_write,
            output: Vec::with_capacity(batch),
            input: vec![0; link.work.sizes.largest() + 2 * READ_AHEAD],
            unread: 0..0,
        })
    }
}

const READ_AHEAD: usize = 128 << 10;

impl Socket {
    #[inline(always)]
    fn next_body(&mut self) -> Result<&[u8]> {
        loop {
            let unread = &self.input[self.unread.clone()];
            let len = unread.first_chunk().map(|len| u32::from_le_bytes(*len));
            let needed = HEADER + len.unwrap_or(0) as usize;
            if unread.len() >= needed {
                self.unread.start += needed;
                return Ok(&self.input[self.unread.start - (needed - HEADER)..self.unread.start]);
            }
            self.read(needed)?;
        }
    }

    fn read(&mut self, needed: usize) -> Result<()> {
        if self.unread.start > 0 {
            self.input.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        // Reading far past a large body would only mean moving those bytes later.
        let end = if needed > READ_AHEAD / 2 { needed + HEADER } else { 2 * READ_AHEAD };
        let count = self.stream.read(&mut self.input[self.unread.end..end])?;
        ensure!(count > 0, "the peer left");
        self.unread.end += count;
        Ok(())
    }

    #[inline(always)]
    fn put(&mut self, body: &[u8]) -> Result<()> {
        let large = body.len() > self.batch / 2;
        if !large && self.output.len() + HEADER + body.len() > self.batch {
            self.write_batch()?;
        }
        self.output.extend_from_slice(&(body.len() as u32).to_le_bytes());
        if large {
            return self.write_with(body);
        }
        self.output.extend_from_slice(body);
        Ok(())
    }

    fn write_batch(&mut self) -> Result<()> {
        self.stream.write_all(&self.output)?;
        self.output.clear();
        Ok(())
    }

    /// Writes the batch so far and `body` together, without copying `body`.
    fn write_with(&mut self, mut body: &[u8]) -> Result<()> {
        let mut head = &self.output[..];
        while !body.is_empty() {
            let room = self.largest_write.saturating_sub(head.len()).min(body.len());
            let slices = [head, &body[..room]].map(IoSlice::new);
            let count = self.stream.write_vectored(&slices)?;
            body = &body[count.saturating_sub(head.len())..];
            head = &head[count.min(head.len())..];
        }
        self.output.clear();
        Ok(())
    }
}

impl Library for Writes {
    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        self.open(link)
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        self.open(link)
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        self.open(link)
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        let mut socket = self.open(link)?;
        loop {
            let len = HEADER + socket.next_body()?.len();
            let end = socket.unread.start;
            socket.stream.write_all(&socket.input[end - len..end])?;
        }
    }
}

impl Sender for Socket {
    #[inline(always)]
    fn send(&mut self, body: &'static [u8]) -> impl Future<Output = Result<()>> {
        ready(self.put(body))
    }

    async fn flush(&mut self) -> Result<()> {
        self.write_batch()
    }
}

impl Receiver for Socket {
    #[inline(always)]
    fn recv(&mut self) -> impl Future<Output = Result<Digest>> {
        ready(self.next_body().map(Digest::of))
    }
}
