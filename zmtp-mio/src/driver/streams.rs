//! The streams of a socket's connections.

use std::{
    io::{self, IoSlice},
    time::Duration,
};

use mio::{Interest, Registry};
use slotmap::SecondaryMap;
use zmtp_core::{
    Time,
    socket::{Origin, PeerId, Socket, Transfer},
};

use super::{Owner, Registrar};
use crate::{
    reactor::{Signal, Source},
    transport::{Stream, WriteSize},
};

pub(super) struct Streams {
    streams: SecondaryMap<PeerId, Registered>,
    keepalive: Duration,
}

struct Registered {
    stream: Stream,
    source: Source,
    write_size: WriteSize,
    /// Write readiness is asked for only when needed: a Unix socket reports it after every read.
    interest: Interest,
}

impl Streams {
    pub(super) fn new(keepalive: Duration) -> Self {
        Self { streams: SecondaryMap::new(), keepalive }
    }

    /// Hands a new stream to the socket.
    pub(super) fn add(
        &mut self,
        mut stream: Stream,
        origin: Origin,
        socket: &mut Socket,
        registrar: &Registrar,
        now: Time,
    ) -> io::Result<()> {
        let (address, mut randomness) = (stream.prepare(self.keepalive)?, Ok(()));
        let random = |bytes: &mut [u8]| randomness = randomness.and(getrandom::fill(bytes));
        let Some(id) = socket.add_peer(origin, stream.medium(), address, now, random) else {
            return Ok(());
        };
        let (source, interest) = (registrar.source(Owner::Stream(id)), Interest::READABLE);
        let registered = stream.register(registrar.registry(), &source, interest);
        if let Err(error) = registered.and(randomness.map_err(io::Error::from)) {
            socket.end_peer(id, error.into(), now);
        }
        let write_size = stream.best_write_size();
        self.streams.insert(id, Registered { stream, source, write_size, interest });
        Ok(())
    }

    pub(super) fn on_signal(
        &mut self,
        id: PeerId,
        signal: Signal,
        socket: &mut Socket,
        registry: &Registry,
    ) {
        match signal {
            Signal::Readable => socket.handle_readable(id),
            Signal::Ended => socket.handle_hangup(id),
            Signal::Resume => socket.handle_resume(id),
            Signal::Writable if !socket.is_writable(id) => socket.handle_writable(id),
            Signal::Writable => {
                let changed =
                    self.streams.get_mut(id).map(|it| it.want(Interest::READABLE, registry));
                report_failure(changed.unwrap_or(Ok(())), id, socket);
            }
            Signal::Timer => {}
        }
    }

    pub(super) fn read(&mut self, id: PeerId, buffer: &mut [u8]) -> Transfer {
        let stream = &mut self.streams[id].stream;
        match stream.read(buffer) {
            Ok(len) if len < buffer.len() && stream.short_read_drains() => Transfer::Drained(len),
            result => result.into(),
        }
    }

    pub(super) fn resume_later(&self, id: PeerId) {
        self.streams[id].source.notifier().post(Signal::Resume);
    }

    pub(super) fn write(
        &mut self,
        id: PeerId,
        slices: &[IoSlice<'_>],
        registry: &Registry,
    ) -> Transfer {
        let registered = &mut self.streams[id];
        match registered.stream.write(slices, registered.write_size).into() {
            Transfer::WouldBlock => {
                match registered.want(Interest::READABLE | Interest::WRITABLE, registry) {
                    Ok(()) => Transfer::WouldBlock,
                    Err(error) => Transfer::Failed(error.into()),
                }
            }
            transfer => transfer,
        }
    }

    pub(super) fn measure(&self, id: PeerId, socket: &mut Socket, now: Time) {
        let stream = &self.streams[id].stream;
        let bytes = stream.unacknowledged();
        // After the end of the peer's stream, no read would show a reset.
        if bytes > 0 {
            report_failure(stream.take_error(), id, socket);
        }
        socket.handle_send_queue(id, bytes, now);
    }

    pub(super) fn shut_down(&mut self, id: PeerId, socket: &mut Socket) {
        report_failure(self.streams[id].stream.shut_down_writing(), id, socket);
    }

    pub(super) fn close(&mut self, id: PeerId, registry: &Registry) {
        if let Some(mut registered) = self.streams.remove(id) {
            registered.stream.deregister(registry);
        }
    }
}

impl Registered {
    fn want(&mut self, interest: Interest, registry: &Registry) -> io::Result<()> {
        if std::mem::replace(&mut self.interest, interest) == interest {
            return Ok(());
        }
        self.stream.reregister(registry, &self.source, interest)
    }
}

fn report_failure(result: io::Result<()>, id: PeerId, socket: &mut Socket) {
    if let Transfer::Failed(reason) = result.map(|()| 0).into() {
        socket.handle_write_error(id, reason);
    }
}
