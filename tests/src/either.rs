//! A socket that is blocking or async, as a test chooses at run time, so that it is written once.

use std::{sync::LazyLock, time::Duration};

use tokio::runtime::{Builder, Runtime};
use zmtp_mio::{
    AsyncSocket, Context, Endpoint, Interrupter, Message, MessageRef, Monitor, Options, Rep, Req,
    Result, Router, RoutingId, Socket, Stats, ToEndpoint,
    kind::{Kind, Publishes, Receives, Sends, Subscribes},
};

use crate::Frames;

/// Which of our two APIs a socket goes through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Blocking,
    /// Under tokio.
    Async,
}

pub const APIS: [Api; 2] = [Api::Blocking, Api::Async];

/// Its calls are the socket's, and block their thread in either case.
pub enum Either<T: Kind> {
    Blocking(Socket<T>),
    Async(AsyncSocket<T>),
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static TOKIO: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    TOKIO.block_on(future)
}

/// Evaluates `$body` for whichever socket it is. `$finish` turns what a call returns into its result.
macro_rules! either {
    ($either:expr, |$socket:ident, $finish:ident| $body:expr) => {
        match $either {
            Either::Blocking($socket) => {
                use std::convert::identity as $finish;
                $body
            }
            Either::Async($socket) => {
                use block_on as $finish;
                $body
            }
        }
    };
}

/// Passes on calls that never wait.
macro_rules! immediate {
    ($(fn $name:ident($self:ident: $this:ty $(, $argument:ident: $type:ty)*) -> $out:ty;)*) => {$(
        pub fn $name($self: $this $(, $argument: $type)*) -> $out {
            match $self {
                Self::Blocking(socket) => socket.$name($($argument),*),
                Self::Async(socket) => socket.$name($($argument),*),
            }
        }
    )*};
}

/// Passes on calls that an async socket awaits.
macro_rules! awaited {
    ($(fn $name:ident($self:ident: $this:ty $(, $argument:ident: $type:ty)*) -> $out:ty;)*) => {$(
        pub fn $name($self: $this $(, $argument: $type)*) -> Result<$out> {
            match $self {
                Self::Blocking(socket) => socket.$name($($argument),*),
                Self::Async(socket) => block_on(socket.$name($($argument),*)),
            }
        }
    )*};
}

impl<T: Kind> Either<T> {
    pub fn new(context: &Context, api: Api, options: Options) -> Self {
        match api {
            Api::Blocking => Self::Blocking(context.socket_with(options).unwrap()),
            Api::Async => Self::Async(context.async_socket_with(options).unwrap()),
        }
    }

    immediate! {
        fn bind(self: &mut Self, endpoint: impl ToEndpoint) -> Result<Endpoint>;
        fn unbind(self: &mut Self, endpoint: impl ToEndpoint) -> Result<()>;
        fn connect(self: &mut Self, endpoint: impl ToEndpoint) -> Result<()>;
        fn disconnect(self: &mut Self, endpoint: impl ToEndpoint) -> Result<()>;
        fn monitor(self: &Self) -> Monitor;
        fn stats(self: &Self) -> Stats;
        fn peers(self: &Self) -> usize;
        fn interrupter(self: &Self) -> Interrupter;
    }

    awaited! {
        fn wait_for_peers(self: &mut Self, count: usize, timeout: Duration) -> ();
        fn close(self: Self) -> Stats;
        fn close_timeout(self: Self, timeout: Duration) -> Stats;
    }
}

impl<T: Kind + Publishes> Either<T> {
    immediate! {
        fn subscribers(self: &Self) -> usize;
    }

    awaited! {
        fn wait_for_subscribers(self: &mut Self, count: usize, timeout: Duration) -> ();
    }
}

impl<T: Kind + Subscribes> Either<T> {
    immediate! {
        fn subscribe(self: &mut Self, prefix: impl AsRef<[u8]>) -> Result<()>;
        fn unsubscribe(self: &mut Self, prefix: impl AsRef<[u8]>) -> Result<()>;
    }
}

impl<T: Kind + Sends> Either<T> {
    immediate! {
        fn try_send(self: &mut Self, body: impl AsRef<[u8]>) -> Result<()>;
        fn try_send_multipart(self: &mut Self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()>;
    }

    awaited! {
        fn send(self: &mut Self, body: impl AsRef<[u8]>) -> ();
        fn send_timeout(self: &mut Self, body: impl AsRef<[u8]>, timeout: Duration) -> ();
        fn send_multipart(self: &mut Self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> ();
        fn send_multipart_timeout(self: &mut Self, frames: impl IntoIterator<Item: AsRef<[u8]>>, timeout: Duration) -> ();
        fn flush(self: &mut Self) -> ();
        fn flush_timeout(self: &mut Self, timeout: Duration) -> ();
    }
}

impl<T: Kind + Receives> Either<T> {
    immediate! {
        fn try_recv(self: &mut Self) -> Result<Message>;
    }

    awaited! {
        fn recv(self: &mut Self) -> Message;
        fn recv_timeout(self: &mut Self, timeout: Duration) -> Message;
        fn recv_ref(self: &mut Self) -> MessageRef<'_>;
        fn recv_ref_timeout(self: &mut Self, timeout: Duration) -> MessageRef<'_>;
    }
}

impl Either<Router> {
    immediate! {
        fn try_send_to(self: &mut Self, peer: &RoutingId, body: impl AsRef<[u8]>) -> Result<()>;
        fn try_send_multipart_to(self: &mut Self, peer: &RoutingId, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()>;
    }

    awaited! {
        fn send_to(self: &mut Self, peer: &RoutingId, body: impl AsRef<[u8]>) -> ();
        fn send_to_timeout(self: &mut Self, peer: &RoutingId, body: impl AsRef<[u8]>, timeout: Duration) -> ();
        fn send_multipart_to(self: &mut Self, peer: &RoutingId, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> ();
        fn send_multipart_to_timeout(self: &mut Self, peer: &RoutingId, frames: impl IntoIterator<Item: AsRef<[u8]>>, timeout: Duration) -> ();
    }

    /// The ROUTER's `recv_timeout`, whose name another `impl` has taken.
    pub fn recv_from(&mut self, timeout: Duration) -> Result<(RoutingId, Message)> {
        either!(self, |socket, finish| finish(socket.recv_timeout(timeout)))
    }
}

impl Either<Req> {
    awaited! {
        fn request_timeout(self: &mut Self, body: impl AsRef<[u8]>, timeout: Duration) -> Message;
    }

    /// Sends a request, runs `meanwhile`, and waits for the reply.
    pub fn ask(
        &mut self,
        request: impl IntoIterator<Item: AsRef<[u8]>>,
        timeout: Duration,
        meanwhile: impl FnOnce(),
    ) -> Result<Message> {
        either!(self, |socket, finish| {
            let mut pending = finish(socket.send_multipart_timeout(request, timeout))?;
            meanwhile();
            finish(pending.recv_timeout(timeout))
        })
    }
}

impl Either<Rep> {
    /// Answers the next request, and returns it.
    pub fn serve(
        &mut self,
        timeout: Duration,
        answer: impl FnOnce(&Message) -> Frames,
    ) -> Result<Message> {
        either!(self, |socket, finish| {
            let (request, responder) = finish(socket.recv_timeout(timeout))?;
            finish(responder.send_multipart(answer(&request)))?;
            Ok(request)
        })
    }
}
