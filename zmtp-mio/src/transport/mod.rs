//! Non-blocking byte streams and their listeners, over TCP, Unix sockets and memory.

pub(crate) mod inproc;
#[cfg(unix)]
mod ipc;
pub(crate) mod tcp;

use std::{
    io::{self, IoSlice, Read},
    net::{Shutdown, SocketAddr},
    sync::Arc,
    time::Duration,
};

use mio::{Interest, Registry, event};
use smallvec::SmallVec;
use socket2::SockRef;
use zmtp_core::socket::{Address, IpcName, Medium};

use crate::{Endpoint, platform, reactor::Source};

/// Far below the smallest limit on iovecs of any platform.
const MAX_SLICES: usize = 64;

/// One segment on loopback.
pub(crate) const SEGMENT: usize = 63 * 1024;

/// The most bytes to offer a stream in one call.
#[derive(Clone, Copy)]
pub(crate) struct WriteSize(usize);

impl WriteSize {
    /// The start of `slices` that one call takes.
    fn cut<'a>(self, slices: &'a [IoSlice<'_>]) -> SmallVec<[IoSlice<'a>; 8]> {
        let Self(mut room) = self;
        let fit = |slice: &'a IoSlice<'_>| {
            let part = (room > 0).then(|| &slice[..slice.len().min(room)])?;
            room -= part.len();
            Some(IoSlice::new(part))
        };
        slices.iter().take(MAX_SLICES).map_while(fit).collect()
    }
}

pub(crate) enum Stream {
    Tcp(mio::net::TcpStream),
    #[cfg(unix)]
    Ipc(mio::net::UnixStream),
    Inproc(inproc::Stream),
}

impl Stream {
    /// Starts connecting. The stream turns writable when that has succeeded or failed.
    pub(crate) fn connect_ipc(name: &IpcName) -> io::Result<Self> {
        #[cfg(unix)]
        return ipc::connect(name).map(Self::Ipc);
        #[cfg(not(unix))]
        return Err(no_ipc(name));
    }

    /// Whether a connection attempt has succeeded; an error if it has failed.
    pub(crate) fn is_connected(&self) -> io::Result<bool> {
        self.take_error()?;
        match self {
            Self::Tcp(stream) => tcp::is_connected(stream),
            _ => Ok(true),
        }
    }

    /// Fails with an error that has come about since the last call on the stream.
    pub(crate) fn take_error(&self) -> io::Result<()> {
        match self {
            Self::Tcp(stream) => stream.take_error()?.map_or(Ok(()), Err),
            #[cfg(unix)]
            Self::Ipc(stream) => stream.take_error()?.map_or(Ok(()), Err),
            Self::Inproc(stream) => stream.take_error(),
        }
    }

    pub(crate) fn medium(&self) -> Medium {
        match self {
            Self::Tcp(_) => Medium::Tcp,
            #[cfg(unix)]
            Self::Ipc(_) => Medium::Unix,
            Self::Inproc(_) => Medium::Memory,
        }
    }

    /// Sets the options of a new connection, and returns the peer's address if it has one.
    pub(crate) fn prepare(&self, keepalive: Duration) -> io::Result<Option<SocketAddr>> {
        match self {
            Self::Tcp(stream) => tcp::prepare(stream, keepalive).map(Some),
            _ => Ok(None),
        }
    }

    pub(crate) fn register(
        &mut self,
        registry: &Registry,
        source: &Source,
        interest: Interest,
    ) -> io::Result<()> {
        if let Self::Inproc(stream) = self {
            stream.register(source.notifier());
        }
        self.pollable().map_or(Ok(()), |io| registry.register(io, source.token(), interest))
    }

    pub(crate) fn reregister(
        &mut self,
        registry: &Registry,
        source: &Source,
        interest: Interest,
    ) -> io::Result<()> {
        self.pollable().map_or(Ok(()), |io| registry.reregister(io, source.token(), interest))
    }

    pub(crate) fn deregister(&mut self, registry: &Registry) {
        // It fails only if the stream was not registered.
        let _ = self.pollable().map(|io| registry.deregister(io));
    }

    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        retry_interrupted(|| match self {
            Self::Tcp(stream) => stream.read(buffer),
            #[cfg(unix)]
            Self::Ipc(stream) => stream.read(buffer),
            Self::Inproc(stream) => stream.read(buffer),
        })
    }

    /// Whether more bytes will be signalled after a read that did not fill its buffer.
    pub(crate) fn short_read_drains(&self) -> bool {
        platform::SHORT_READ_DRAINS && !matches!(self, Self::Inproc(_))
    }

    /// Under BBR, writes of more than a segment can halve the rate. Under Reno they gain a tenth.
    pub(crate) fn best_write_size(&self) -> WriteSize {
        match self {
            Self::Tcp(stream) if platform::uses_bbr(stream.into()) => WriteSize(SEGMENT),
            _ => WriteSize(usize::MAX),
        }
    }

    /// Writes at least one byte of non-empty `slices`, or fails.
    pub(crate) fn write(&mut self, slices: &[IoSlice<'_>], most: WriteSize) -> io::Result<usize> {
        let slices = &most.cut(slices)[..];
        let send = |socket: SockRef<'_>| match slices {
            [only] => socket.send_with_flags(only, platform::SEND_FLAGS),
            _ => socket.send_vectored_with_flags(slices, platform::SEND_FLAGS),
        };
        let written = retry_interrupted(|| match self {
            Self::Tcp(stream) => stream.try_io(|| send(SockRef::from(&*stream))),
            #[cfg(unix)]
            Self::Ipc(stream) => stream.try_io(|| send(SockRef::from(&*stream))),
            Self::Inproc(stream) => stream.write(slices),
        })?;
        if written == 0 { Err(io::ErrorKind::WriteZero.into()) } else { Ok(written) }
    }

    pub(crate) fn shut_down_writing(&mut self) -> io::Result<()> {
        match self {
            Self::Tcp(stream) => stream.shutdown(Shutdown::Write),
            #[cfg(unix)]
            Self::Ipc(stream) => stream.shutdown(Shutdown::Write),
            Self::Inproc(stream) => {
                stream.shut_down_writing();
                Ok(())
            }
        }
    }

    /// The bytes written that the peer has not yet taken, or 0 if the system does not say.
    pub(crate) fn unacknowledged(&self) -> usize {
        match self {
            Self::Tcp(stream) => platform::unacknowledged(stream.into()),
            #[cfg(unix)]
            Self::Ipc(stream) => platform::unacknowledged(stream.into()),
            Self::Inproc(stream) => stream.unread(),
        }
    }

    fn pollable(&mut self) -> Option<&mut dyn event::Source> {
        match self {
            Self::Tcp(stream) => Some(stream),
            #[cfg(unix)]
            Self::Ipc(stream) => Some(stream),
            Self::Inproc(_) => None,
        }
    }
}

pub(crate) enum Acceptor {
    Tcp(mio::net::TcpListener),
    #[cfg(unix)]
    Ipc(ipc::Listener),
    Inproc(inproc::Listener),
}

impl Acceptor {
    /// Binds, and returns the endpoint with its wildcards filled in. A host name is resolved here.
    pub(crate) fn bind(
        endpoint: &Endpoint,
        hub: &Arc<inproc::Hub>,
    ) -> io::Result<(Self, Endpoint)> {
        match endpoint.address() {
            Address::Tcp(host, port) => {
                tcp::bind(host, *port).map(|(listener, at)| (Self::Tcp(listener), at.into()))
            }
            #[cfg(unix)]
            Address::Ipc(name) => {
                ipc::bind(name).map(|(listener, at)| (Self::Ipc(listener), Address::Ipc(at).into()))
            }
            #[cfg(not(unix))]
            Address::Ipc(name) => Err(no_ipc(name)),
            Address::Inproc(name) => {
                hub.bind(name).map(|listener| (Self::Inproc(listener), endpoint.clone()))
            }
        }
    }

    pub(crate) fn register(&mut self, registry: &Registry, source: &Source) -> io::Result<()> {
        match self {
            Self::Tcp(listener) => registry.register(listener, source.token(), Interest::READABLE),
            #[cfg(unix)]
            Self::Ipc(listener) => {
                registry.register(&mut listener.socket, source.token(), Interest::READABLE)
            }
            Self::Inproc(listener) => {
                listener.register(source.notifier());
                Ok(())
            }
        }
    }

    pub(crate) fn accept(&mut self) -> io::Result<Stream> {
        retry_interrupted(|| match self {
            Self::Tcp(listener) => listener.accept().map(|(stream, _)| Stream::Tcp(stream)),
            #[cfg(unix)]
            Self::Ipc(listener) => listener.socket.accept().map(|(stream, _)| Stream::Ipc(stream)),
            Self::Inproc(listener) => listener.accept().map(Stream::Inproc),
        })
    }
}

fn retry_interrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

#[cfg(not(unix))]
fn no_ipc(_: &IpcName) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "ipc:// needs a Unix system")
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn a_cut_is_the_longest_start_that_fits(
            parts in vec(vec(any::<u8>(), 0..8), 0..2 * MAX_SLICES),
            most in 1..400_usize,
        ) {
            let slices: Vec<_> = parts.iter().map(|part| IoSlice::new(part)).collect();
            let cut: Vec<u8> = WriteSize(most).cut(&slices).iter().flat_map(|part| part.to_vec()).collect();
            let start: Vec<u8> = parts.iter().take(MAX_SLICES).flatten().copied().take(most).collect();
            prop_assert_eq!(cut, start);
        }
    }
}
