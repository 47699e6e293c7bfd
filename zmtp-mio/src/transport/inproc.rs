//! Streams in memory that behave like non-blocking sockets, so that `inproc://` runs the same
//! protocol and follows the same rules as the other transports.

use std::{
    collections::{HashMap, VecDeque},
    io::{self, IoSlice, Read},
    mem,
    sync::Arc,
};

use slab::Slab;

use crate::{
    reactor::{Notifier, Signal},
    sync::{Mutex, lock},
};

/// The bytes in flight in one direction, as in a socket's buffers.
const CAPACITY: usize = 256 * 1024;

/// A context's `inproc://` names.
#[derive(Default)]
pub(crate) struct Hub(Mutex<Names>);

#[derive(Default)]
struct Names {
    bound: HashMap<Box<str>, Binding>,
    watchers: Slab<(Box<str>, Notifier)>,
}

#[derive(Default)]
struct Binding {
    streams: VecDeque<Stream>,
    listener: Option<Notifier>,
}

impl Hub {
    pub(super) fn bind(self: &Arc<Self>, name: &str) -> io::Result<Listener> {
        let mut names = lock(&self.0);
        if names.bound.contains_key(name) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        names.bound.insert(name.into(), Binding::default());
        for (_, (_, notifier)) in
            names.watchers.iter().filter(|(_, (watched, _))| **watched == *name)
        {
            notifier.post(Signal::Resume);
        }
        Ok(Listener { hub: self.clone(), name: name.into() })
    }

    /// Has [`Signal::Resume`] posted whenever `name` is bound, until the result is dropped.
    pub(crate) fn watch(self: &Arc<Self>, name: &str, notifier: &Notifier) -> NameWatch {
        NameWatch {
            hub: self.clone(),
            key: lock(&self.0).watchers.insert((name.into(), notifier.clone())),
        }
    }

    pub(crate) fn connect(&self, name: &str) -> io::Result<Stream> {
        let mut names = lock(&self.0);
        let unbound =
            || io::Error::new(io::ErrorKind::ConnectionRefused, "no socket has bound that name");
        let binding = names.bound.get_mut(name).ok_or_else(unbound)?;
        let (there, back) = (Arc::default(), Arc::default());
        binding
            .streams
            .push_back(Stream { incoming: Arc::clone(&there), outgoing: Arc::clone(&back) });
        if let Some(listener) = &binding.listener {
            listener.post(Signal::Readable);
        }
        Ok(Stream { incoming: back, outgoing: there })
    }
}

pub(crate) struct NameWatch {
    hub: Arc<Hub>,
    key: usize,
}

impl Drop for NameWatch {
    fn drop(&mut self) {
        lock(&self.hub.0).watchers.remove(self.key);
    }
}

pub(crate) struct Listener {
    hub: Arc<Hub>,
    name: Box<str>,
}

impl Listener {
    pub(super) fn register(&self, notifier: &Notifier) {
        if let Some(binding) = lock(&self.hub.0).bound.get_mut(&self.name) {
            binding.listener = Some(notifier.clone());
        }
        notifier.post(Signal::Readable);
    }

    pub(super) fn accept(&self) -> io::Result<Stream> {
        let stream = lock(&self.hub.0)
            .bound
            .get_mut(&self.name)
            .and_then(|binding| binding.streams.pop_front());
        stream.ok_or_else(|| io::ErrorKind::WouldBlock.into())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        lock(&self.hub.0).bound.remove(&self.name);
    }
}

pub(crate) struct Stream {
    incoming: Arc<Mutex<Pipe>>,
    outgoing: Arc<Mutex<Pipe>>,
}

#[derive(Default)]
struct Pipe {
    /// One piece for each write, so that an idle pipe holds no memory.
    pieces: VecDeque<io::Cursor<Vec<u8>>>,
    len: usize,
    reader: End,
    writer: End,
}

#[derive(Default)]
struct End {
    notifier: Option<Notifier>,
    /// As with edge-triggered polling, it is signalled only after a call has had to wait.
    is_waiting: bool,
    is_closed: bool,
}

impl End {
    fn would_block(&mut self) -> io::Result<usize> {
        self.is_waiting = true;
        Err(io::ErrorKind::WouldBlock.into())
    }

    fn signal(&mut self, signal: Signal) {
        if let (true, Some(notifier)) = (mem::take(&mut self.is_waiting), &self.notifier) {
            notifier.post(signal);
        }
    }
}

impl Stream {
    pub(super) fn register(&self, notifier: &Notifier) {
        lock(&self.outgoing).writer.notifier = Some(notifier.clone());
        let mut pipe = lock(&self.incoming);
        pipe.reader.notifier = Some(notifier.clone());
        notifier.post(if pipe.writer.is_closed { Signal::Ended } else { Signal::Readable });
    }

    pub(super) fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pipe = lock(&self.incoming);
        if pipe.len == 0 {
            return if pipe.writer.is_closed { Ok(0) } else { pipe.reader.would_block() };
        }
        let mut filled = 0;
        while let Some(piece) = pipe.pieces.front_mut()
            && filled < buffer.len()
        {
            filled += piece.read(&mut buffer[filled..])?;
            if piece.position() == piece.get_ref().len() as u64 {
                pipe.pieces.pop_front();
            }
        }
        pipe.len -= filled;
        pipe.writer.signal(Signal::Writable);
        Ok(filled)
    }

    pub(super) fn write(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let room = {
            let mut pipe = lock(&self.outgoing);
            match CAPACITY - pipe.len {
                _ if pipe.reader.is_closed => return Err(io::ErrorKind::BrokenPipe.into()),
                0 => return pipe.writer.would_block(),
                room => room,
            }
        };
        // Only this end adds bytes, so the room is still there after a copy outside the lock.
        let len = room.min(slices.iter().map(|slice| slice.len()).sum());
        let mut piece = Vec::with_capacity(len);
        for slice in slices {
            piece.extend_from_slice(&slice[..slice.len().min(len - piece.len())]);
        }
        let mut pipe = lock(&self.outgoing);
        pipe.pieces.push_back(io::Cursor::new(piece));
        pipe.len += len;
        pipe.reader.signal(Signal::Readable);
        Ok(len)
    }

    pub(super) fn shut_down_writing(&self) {
        let mut pipe = lock(&self.outgoing);
        // Like a socket's, the end is announced also to a reader that has paused.
        if !mem::replace(&mut pipe.writer.is_closed, true)
            && !pipe.reader.is_closed
            && let Some(reader) = &pipe.reader.notifier
        {
            reader.post(Signal::Ended);
        }
    }

    /// Fails if the peer has closed with input unread.
    pub(super) fn take_error(&self) -> io::Result<()> {
        let pipe = lock(&self.outgoing);
        if pipe.reader.is_closed && pipe.len > 0 {
            Err(io::ErrorKind::BrokenPipe.into())
        } else {
            Ok(())
        }
    }

    pub(super) fn unread(&self) -> usize {
        lock(&self.outgoing).len
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.shut_down_writing();
        let mut pipe = lock(&self.incoming);
        pipe.reader.is_closed = true;
        pipe.writer.signal(Signal::Writable);
    }
}
