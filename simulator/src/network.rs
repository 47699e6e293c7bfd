//! Streams that behave as Linux's do, as far as a sender can lose bytes by it.
//!
//! Written bytes wait in the sender's buffer until the receiver's has room. Closing with input
//! unread, or input that comes to a closed end, resets the connection. That destroys what is still
//! in a sender's buffer, and leaves what has arrived to be read. Readiness is reported once.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, ErrorKind},
    mem,
};

use bytes::{Buf, BytesMut};
use zmtp_core::{
    Time,
    socket::{Endpoint, Medium},
};

/// What a Unix socket's send queue counts besides the bytes.
const UNIX_OVERHEAD: usize = 700;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Port(pub u16);

impl Port {
    pub(crate) fn endpoint(self) -> Endpoint {
        std::net::SocketAddr::from(([127, 0, 0, 1], self.0)).into()
    }
}

/// The kernel's buffers for one direction of a stream.
#[derive(Debug, Clone, Copy)]
pub struct Buffers {
    pub medium: Medium,
    pub size: usize,
}

impl Default for Buffers {
    fn default() -> Self {
        Self { medium: Medium::Tcp, size: 2 << 20 }
    }
}

/// One end of a stream. The other is next to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fd(usize);

impl Fd {
    fn far(self) -> usize {
        self.0 ^ 1
    }
}

#[derive(Default, Clone, Copy)]
pub(crate) struct Readiness {
    pub(crate) readable: bool,
    pub(crate) hangup: bool,
    pub(crate) writable: bool,
}

#[derive(Default)]
struct End {
    unsent: BytesMut,
    unread: BytesMut,
    /// The bytes that the other end's system has taken, and those that this one's had been given.
    acknowledged: usize,
    written: usize,
    has_shut_down: bool,
    has_fin: bool,
    is_closed: bool,
    is_reset: bool,
    error: Option<ErrorKind>,
    is_blocked: bool,
    readiness: Readiness,
    held_until: Time,
    fails_after: Option<usize>,
}

pub struct Network {
    buffers: Buffers,
    /// The most bytes in one read or write.
    piece: usize,
    ends: Vec<End>,
    /// The ends that may still send something.
    live: Vec<usize>,
    listeners: BTreeMap<Port, VecDeque<Fd>>,
}

impl Network {
    pub(crate) fn new(buffers: Buffers) -> Self {
        let (ends, live, listeners) = Default::default();
        Self { buffers, piece: usize::MAX, ends, live, listeners }
    }

    pub(crate) fn medium(&self) -> Medium {
        self.buffers.medium
    }

    pub fn split_into(&mut self, piece: usize) {
        self.piece = piece.max(1);
    }

    /// Lets nothing through one direction of some stream before `until`.
    pub fn stall(&mut self, which: usize, until: Time) {
        self.pick(which).into_iter().for_each(|end| self.ends[end].held_until = until);
    }

    /// Lets nothing through any present stream before `until`.
    pub fn stall_all(&mut self, until: Time) {
        self.ends.iter_mut().for_each(|end| end.held_until = until);
    }

    pub fn reset(&mut self, which: usize) {
        if let Some(end) = self.pick(which) {
            self.break_stream(end);
        }
    }

    /// Has some stream reset when this many more bytes have been written to it.
    pub fn fail_after(&mut self, which: usize, bytes: usize) {
        self.pick(which).into_iter().for_each(|end| self.ends[end].fails_after = Some(bytes));
    }

    /// Moves up to `most` bytes along one direction of some stream.
    pub fn deliver_some(&mut self, which: usize, most: usize, now: Time) {
        self.pick(which).map(|end| self.deliver(end, most, now));
    }

    pub(crate) fn heal(&mut self) {
        self.piece = usize::MAX;
        self.ends.iter_mut().for_each(|end| (end.held_until, end.fails_after) = Default::default());
    }

    /// Returns whether anything moved.
    pub(crate) fn deliver_all(&mut self, now: Time) -> bool {
        let moved =
            (0..self.live.len()).filter(|&at| self.deliver(self.live[at], usize::MAX, now)).count();
        self.live.retain(|&at| !self.ends[at].is_reset && !self.ends[at ^ 1].has_fin);
        moved > 0
    }

    pub(crate) fn next_release(&self, now: Time) -> Option<Time> {
        self.live.iter().map(|&at| self.ends[at].held_until).filter(|&until| until > now).min()
    }

    pub(crate) fn listen(&mut self, port: Port) -> bool {
        let is_free = !self.listeners.contains_key(&port);
        self.listeners.entry(port).or_default();
        is_free
    }

    pub(crate) fn stop_listening(&mut self, port: Port) {
        self.listeners.remove(&port).into_iter().flatten().for_each(|fd| self.break_stream(fd.0));
    }

    pub(crate) fn connect(&mut self, port: Port) -> io::Result<Fd> {
        let near = self.ends.len();
        self.listeners.get_mut(&port).ok_or(ErrorKind::ConnectionRefused)?.push_back(Fd(near + 1));
        self.ends.extend([End::default(), End::default()]);
        self.live.extend([near, near + 1]);
        Ok(Fd(near))
    }

    pub(crate) fn accept(&mut self, port: Port) -> Option<Fd> {
        self.listeners.get_mut(&port)?.pop_front()
    }

    pub(crate) fn take_readiness(&mut self, fd: Fd) -> Readiness {
        mem::take(&mut self.ends[fd.0].readiness)
    }

    pub(crate) fn read(&mut self, fd: Fd, buffer: &mut [u8]) -> io::Result<usize> {
        let end = &mut self.ends[fd.0];
        if end.unread.is_empty() {
            return match end.error.take_if(|error| *error == ErrorKind::ConnectionReset) {
                Some(error) => Err(error.into()),
                None if end.has_fin || end.is_reset => Ok(0),
                None => Err(ErrorKind::WouldBlock.into()),
            };
        }
        let len = buffer.len().min(end.unread.len()).min(self.piece);
        end.unread.copy_to_slice(&mut buffer[..len]);
        self.wake_writer(fd.far());
        Ok(len)
    }

    pub(crate) fn has_input(&self, fd: Fd) -> bool {
        !self.ends[fd.0].unread.is_empty()
    }

    pub(crate) fn write(&mut self, fd: Fd, bytes: &[u8]) -> io::Result<usize> {
        if self.ends[fd.0].fails_after == Some(0) {
            self.break_stream(fd.0);
        }
        let is_local = self.buffers.medium != Medium::Tcp;
        let (room, is_gone) =
            (self.buffers.size - self.held_by(fd.0), self.ends[fd.far()].is_closed);
        let end = &mut self.ends[fd.0];
        assert!(!end.has_shut_down && !bytes.is_empty(), "a write that cannot succeed");
        if end.is_reset || is_local && is_gone {
            return Err(end.error.take().unwrap_or(ErrorKind::BrokenPipe).into());
        }
        let len = bytes.len().min(room).min(self.piece).min(end.fails_after.unwrap_or(usize::MAX));
        if len == 0 {
            end.is_blocked = true;
            return Err(ErrorKind::WouldBlock.into());
        }
        end.unsent.extend_from_slice(&bytes[..len]);
        end.written += len;
        end.fails_after = end.fails_after.map(|left| left - len);
        if is_local {
            self.transfer(fd.0, len);
        }
        Ok(len)
    }

    pub(crate) fn is_blocked(&self, fd: Fd) -> bool {
        self.ends[fd.0].is_blocked
    }

    pub(crate) fn shut_down(&mut self, fd: Fd) -> io::Result<()> {
        self.ends[fd.0].has_shut_down = true;
        if self.ends[fd.0].is_reset { Err(ErrorKind::NotConnected.into()) } else { Ok(()) }
    }

    pub(crate) fn close(&mut self, fd: Fd) {
        let end = &mut self.ends[fd.0];
        (end.is_closed, end.has_shut_down) = (true, true);
        if !mem::take(&mut end.unread).is_empty() {
            self.break_stream(fd.0);
        }
        self.wake_writer(fd.far());
    }

    /// What `SIOCOUTQ` gives.
    pub(crate) fn send_queue(&self, fd: Fd) -> usize {
        let (end, far) = (&self.ends[fd.0], &self.ends[fd.far()]);
        match self.buffers.medium {
            Medium::Tcp => {
                end.written - end.acknowledged + usize::from(end.has_shut_down && !far.has_fin)
            }
            Medium::Unix => {
                far.unread.len() + if far.unread.is_empty() { 0 } else { UNIX_OVERHEAD }
            }
            Medium::Memory => far.unread.len(),
        }
    }

    pub(crate) fn take_error(&mut self, fd: Fd) -> io::Result<usize> {
        self.ends[fd.0].error.take().map_or(Ok(0), |error| Err(error.into()))
    }

    /// How much of what was written the other end's system has taken, and its process.
    pub(crate) fn taken(&self, fd: Fd) -> (usize, usize) {
        let (acknowledged, far) = (self.ends[fd.0].acknowledged, &self.ends[fd.far()]);
        (acknowledged, if far.is_closed { 0 } else { acknowledged - far.unread.len() })
    }

    fn pick(&self, which: usize) -> Option<usize> {
        self.live.get(which % self.live.len().max(1)).copied()
    }

    /// The bytes that count against a writer's buffer.
    fn held_by(&self, at: usize) -> usize {
        match self.buffers.medium {
            Medium::Tcp => self.ends[at].unsent.len(),
            _ => self.ends[at ^ 1].unread.len(),
        }
    }

    fn deliver(&mut self, at: usize, most: usize, now: Time) -> bool {
        let (end, far) = (&self.ends[at], &self.ends[at ^ 1]);
        // A receiver announces room only when there is much of it, which hides a slow reader.
        let room = self.buffers.size.saturating_sub(far.unread.len());
        if end.is_reset || far.has_fin || end.held_until > now {
            return false;
        } else if end.unsent.is_empty() && end.has_shut_down {
            let far = &mut self.ends[at ^ 1];
            (far.has_fin, far.readiness.hangup) = (true, true);
        } else if end.unsent.is_empty() || room < self.buffers.size / 2 {
            return false;
        } else if far.is_closed {
            self.break_stream(at);
        } else {
            self.transfer(at, end.unsent.len().min(room).min(most));
            self.wake_writer(at);
        }
        true
    }

    fn transfer(&mut self, at: usize, len: usize) {
        let bytes = self.ends[at].unsent.split_to(len);
        self.ends[at].acknowledged += len;
        let far = &mut self.ends[at ^ 1];
        far.unread.extend_from_slice(&bytes);
        far.readiness.readable = true;
    }

    fn wake_writer(&mut self, at: usize) {
        if self.held_by(at) <= self.buffers.size * 2 / 3 && mem::take(&mut self.ends[at].is_blocked)
        {
            self.ends[at].readiness.writable = true;
        }
    }

    fn break_stream(&mut self, at: usize) {
        let is_tcp = self.buffers.medium == Medium::Tcp;
        for end in &mut self.ends[at & !1..][..2] {
            if !mem::replace(&mut end.is_reset, true) {
                // After the peer's FIN, reading shows nothing but that.
                let error = if end.has_fin && is_tcp {
                    ErrorKind::BrokenPipe
                } else {
                    ErrorKind::ConnectionReset
                };
                (end.error, end.unsent, end.is_blocked) = (Some(error), BytesMut::new(), false);
                end.readiness = Readiness { readable: true, hangup: true, writable: true };
            }
        }
    }
}
