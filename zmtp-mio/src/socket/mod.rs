//! The typed face of a socket. Each call waits for a goal and then acts without waiting, which is
//! what lets one definition serve blocking and async sockets, and makes cancelling safe.

mod calls;
mod handle;
mod interrupter;
pub mod kind;
mod outgoing;
mod poller;
mod port;
mod proxy;
mod reader;
mod request_reply;
#[cfg(feature = "async")]
mod streams;
mod wait;
mod writer;

use std::{fmt, marker::PhantomData, sync::Arc, time::Duration};

use zmtp_core::pattern::Subscription;

pub(crate) use self::reader::Receptions;
use self::{
    handle::Handle,
    kind::{Duplex, Publishes, RecvHalf, Role, SendHalf, Subscribes, sealed::Sealed},
    wait::Patience,
};
pub use self::{
    interrupter::Interrupter,
    poller::{Interest, Poller},
    proxy::{Capture, proxy},
    request_reply::{PendingReply, Responder},
};
use crate::{
    Endpoint, Monitor, Options, Peer, Result, Stats, ToEndpoint,
    context::Runtime,
    driver::{Driver, Goal},
    reactor::Reactor,
};

/// A ZeroMQ socket of the [type](kind) `T`, with any number of binds and connects.
///
/// It has only the calls of its pattern. Each call that can wait has a `try_` form that does not,
/// and a `_timeout` form. Connections are made, kept and remade in the background.
///
/// Messages are batched without being asked: a lone one is written at once, and the last of a stream
/// leave before its thread next waits, or else within about 2 ms (3 ms while more than 32 sockets of
/// the context are streaming).
///
/// Dropping a blocking socket is a [`close`](Self::close) whose result is only logged. Dropping an
/// async one leaves the same work to the background thread, and the [`Context`](crate::Context)
/// waits for it.
pub struct Socket<T: Role, M: Mode = Blocking> {
    handle: Handle,
    types: PhantomData<fn() -> (T, M)>,
}

/// A [`Socket`] whose calls are awaited, under any executor. Each is cancel-safe: a future that is
/// dropped before it finishes has sent or taken nothing.
#[cfg(feature = "async")]
pub type AsyncSocket<T> = Socket<T, Async>;

/// How a socket's calls wait.
pub trait Mode: Sealed + 'static {
    #[doc(hidden)]
    const BLOCKS: bool;
}

/// The mode of a socket whose calls block their thread.
#[derive(Debug)]
pub enum Blocking {}
impl Sealed for Blocking {}
impl Mode for Blocking {
    const BLOCKS: bool = true;
}

/// The mode of an [`AsyncSocket`].
#[cfg(feature = "async")]
#[derive(Debug)]
pub enum Async {}
#[cfg(feature = "async")]
impl Sealed for Async {}
#[cfg(feature = "async")]
impl Mode for Async {
    const BLOCKS: bool = false;
}

impl<T: Role, M: Mode> Socket<T, M> {
    pub(crate) fn new(runtime: &Arc<Runtime>, options: Options) -> Result<Self> {
        Handle::new(runtime, T::TYPE, options).map(Self::from_handle)
    }

    fn from_handle(handle: Handle) -> Self {
        Self { handle, types: PhantomData }
    }

    /// Listens at an [`Endpoint`], and returns it with its wildcards filled in.
    ///
    /// A host name is resolved on this thread, so in async code bind to an address.
    pub fn bind(&mut self, endpoint: impl ToEndpoint) -> Result<Endpoint> {
        self.driver().bind(endpoint.to_endpoint()?)
    }

    /// Stops listening at an endpoint, and closes in good order the connections that came through it.
    pub fn unbind(&mut self, endpoint: impl ToEndpoint) -> Result<()> {
        self.handle.remove_endpoint(endpoint.to_endpoint()?, zmtp_core::socket::Socket::unbind)
    }

    /// Keeps a connection to an [`Endpoint`] from now on. It returns at once, whether or not anything
    /// listens there yet. Connecting to the same endpoint again does nothing.
    pub fn connect(&mut self, endpoint: impl ToEndpoint) -> Result<()> {
        let (endpoint, mut state) = (endpoint.to_endpoint()?, self.driver().lock());
        state.check_open()?;
        Ok(state.socket_now().0.connect(endpoint)?)
    }

    /// Stops connecting to an endpoint, and closes its connection in good order.
    pub fn disconnect(&mut self, endpoint: impl ToEndpoint) -> Result<()> {
        self.handle.remove_endpoint(endpoint.to_endpoint()?, zmtp_core::socket::Socket::disconnect)
    }

    /// A new monitor of the socket's events. The first also gets the last 32 from before it was made.
    pub fn monitor(&self) -> Monitor {
        self.driver().lock().monitor()
    }

    /// The socket's counts so far.
    pub fn stats(&self) -> Stats {
        let mut stats = self.driver().lock().stats();
        stats.received -= self.handle.reader().unread() as u64;
        stats
    }

    /// The number of peers that have finished their handshake.
    pub fn peers(&self) -> usize {
        self.driver().lock().socket().peer_count()
    }

    /// The peer that sent the message last received.
    pub fn last_peer(&self) -> Option<&Peer> {
        self.handle.reader().last_peer()
    }

    /// A handle with which another thread can end a wait of this socket's.
    pub fn interrupter(&self) -> Interrupter {
        self.handle.port().interrupter()
    }

    fn driver(&self) -> &Driver {
        self.handle.port().driver()
    }
}

impl<T: Publishes, M: Mode> Socket<T, M> {
    /// The number of peers with at least one subscription. It costs one atomic load.
    #[inline]
    pub fn subscribers(&self) -> usize {
        self.driver().subscribers()
    }
}

impl<T: Subscribes, M: Mode> Socket<T, M> {
    /// Asks present and future publishers for the messages whose first frame starts with `prefix`.
    /// The empty prefix matches all. It never waits.
    pub fn subscribe(&mut self, prefix: impl AsRef<[u8]>) -> Result<()> {
        let change = Subscription::Subscribe(prefix.as_ref());
        self.handle.port().subscribe(change, |socket| socket.subscribe(change))
    }

    /// Undoes one `subscribe`. After the last, a SUB discards matching messages that it has not yet
    /// returned.
    pub fn unsubscribe(&mut self, prefix: impl AsRef<[u8]>) -> Result<()> {
        let change = Subscription::Cancel(prefix.as_ref());
        self.handle.put_back();
        self.handle.port().subscribe(change, |socket| socket.subscribe(change))
    }
}

impl<T: Duplex, M: Mode> Socket<T, M> {
    /// Splits the socket into halves for different threads or tasks.
    ///
    /// The socket closes when both are dropped, or when `close` is called on either; the other's
    /// calls then return [`Error::Closed`](crate::Error::Closed). Interrupters made before the split
    /// belong to the receiving half.
    pub fn split(mut self) -> (Socket<SendHalf<T>, M>, Socket<RecvHalf<T>, M>) {
        (
            Socket::from_handle(self.handle.detach_writer()),
            Socket::from_handle(self.handle.detach_reader()),
        )
    }
}

impl<T: Role> Socket<T> {
    /// Waits until `count` peers have finished their handshake.
    pub fn wait_for_peers(&mut self, count: usize, timeout: Duration) -> Result<()> {
        self.handle.block(Goal::Peers(count), Patience::For(timeout))
    }

    /// Writes what is queued, and waits until each peer has taken it. It gives up once nothing has
    /// left for the [linger](Options::linger) time, or when interrupted during this call.
    ///
    /// [`Error::Unsent`](crate::Error::Unsent) says what did not get out. Messages that arrived and
    /// were not received are counted in [`Stats::discarded`].
    pub fn close(self) -> Result<Stats> {
        self.close_timeout(Duration::MAX)
    }

    /// Like [`close`](Self::close), but also gives up after `timeout` in all.
    pub fn close_timeout(mut self, timeout: Duration) -> Result<Stats> {
        self.handle.start_closing();
        let _ = self.handle.block(Goal::Closed, Patience::For(timeout));
        self.handle.finish_closing()
    }
}

impl<T: Publishes> Socket<T> {
    /// Waits until `count` peers have subscribed to something. What is sent next reaches them.
    pub fn wait_for_subscribers(&mut self, count: usize, timeout: Duration) -> Result<()> {
        self.handle.block(Goal::Subscribers(count), Patience::For(timeout))
    }
}

#[cfg(feature = "async")]
impl<T: Role> Socket<T, Async> {
    /// Waits until `count` peers have finished their handshake. Cancel-safe.
    pub async fn wait_for_peers(&mut self, count: usize, timeout: Duration) -> Result<()> {
        self.handle.wait(Goal::Peers(count), Patience::For(timeout)).await
    }

    /// Writes what is queued, and waits until each peer has taken it, as the blocking `close` does.
    /// If it is cancelled, closing goes on in the background.
    pub async fn close(self) -> Result<Stats> {
        self.close_timeout(Duration::MAX).await
    }

    /// Like `close`, but also gives up after `timeout` in all.
    pub async fn close_timeout(mut self, timeout: Duration) -> Result<Stats> {
        self.handle.start_closing();
        let _ = self.handle.wait(Goal::Closed, Patience::For(timeout)).await;
        self.handle.finish_closing()
    }
}

#[cfg(feature = "async")]
impl<T: Publishes> Socket<T, Async> {
    /// Waits until `count` peers have subscribed to something. Cancel-safe.
    pub async fn wait_for_subscribers(&mut self, count: usize, timeout: Duration) -> Result<()> {
        self.handle.wait(Goal::Subscribers(count), Patience::For(timeout)).await
    }
}

impl<T: Role, M: Mode> Drop for Socket<T, M> {
    fn drop(&mut self) {
        if self.handle.release() && M::BLOCKS && !Reactor::is_dispatching() {
            let _ = self.handle.block(Goal::Closed, Patience::FOREVER);
            let _ = self.handle.finish_closing();
        }
    }
}

impl<T: Role, M: Mode> fmt::Debug for Socket<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Socket").field("type", &T::TYPE).finish_non_exhaustive()
    }
}

/// Keeps a rare path, and the building of its arguments, out of the inlined fast one.
#[cold]
#[inline(never)]
fn out_of_line<T>(rare: impl FnOnce() -> T) -> T {
    rare()
}
