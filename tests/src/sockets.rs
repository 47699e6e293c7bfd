//! Making our sockets, ready for a test.

use zmtp_mio::{
    Context, Endpoint, Message, Options, Socket, ToEndpoint,
    kind::{Kind, Receives},
};

use crate::{Api, Either, PATIENCE, ms};

pub fn context() -> Context {
    Context::new().unwrap()
}

/// The defaults, but quick to reconnect.
pub fn eager() -> Options {
    Options::new().reconnect(ms(5), ms(50))
}

pub fn named(id: &str) -> Options {
    Options::new().routing_id(id.parse().unwrap())
}

pub fn small_queue() -> Options {
    Options::new().queue_limit(4096)
}

#[track_caller]
pub fn next<T: Receives>(socket: &mut Socket<T>) -> Message {
    socket.recv_timeout(PATIENCE).unwrap()
}

/// A [`Context`] makes plain blocking sockets. An [`Api`] makes an [`Either`] in a new context.
pub trait Sockets {
    type Socket<T: Kind>;

    fn origin(&self) -> (Context, Api);

    fn hand_over<T: Kind>(socket: Either<T>) -> Self::Socket<T>;

    fn bound<T: Kind>(&self, at: impl ToEndpoint, options: Options) -> (Self::Socket<T>, Endpoint) {
        let (context, api) = self.origin();
        let mut socket = Either::new(&context, api, options);
        let endpoint = socket.bind(at).unwrap();
        (Self::hand_over(socket), endpoint)
    }

    /// A socket that has started to connect.
    fn dialing<T: Kind>(&self, to: impl ToEndpoint, options: Options) -> Self::Socket<T> {
        Self::hand_over(dial(self.origin(), to, options))
    }

    /// A socket that has finished its side of the handshake.
    fn connected<T: Kind>(&self, to: impl ToEndpoint, options: Options) -> Self::Socket<T> {
        let mut socket = dial(self.origin(), to, options);
        socket.wait_for_peers(1, PATIENCE).unwrap();
        Self::hand_over(socket)
    }

    /// Two sockets of one context, of which the first has bound, that have finished their handshake.
    fn joined_with<A: Kind, B: Kind>(
        &self,
        at: impl ToEndpoint,
        a: Options,
        b: Options,
    ) -> (Self::Socket<A>, Self::Socket<B>) {
        let (context, api) = self.origin();
        let mut first = Either::new(&context, api, a);
        let mut second = dial((context, api), first.bind(at).unwrap(), b);
        second.wait_for_peers(1, PATIENCE).unwrap();
        first.wait_for_peers(1, PATIENCE).unwrap();
        (Self::hand_over(first), Self::hand_over(second))
    }

    fn joined<A: Kind, B: Kind>(&self, at: impl ToEndpoint) -> (Self::Socket<A>, Self::Socket<B>) {
        self.joined_with(at, Options::new(), Options::new())
    }
}

fn dial<T: Kind>(origin: (Context, Api), to: impl ToEndpoint, options: Options) -> Either<T> {
    let mut socket = Either::new(&origin.0, origin.1, options);
    socket.connect(to).unwrap();
    socket
}

impl Sockets for Context {
    type Socket<T: Kind> = Socket<T>;

    fn origin(&self) -> (Context, Api) {
        (self.clone(), Api::Blocking)
    }

    fn hand_over<T: Kind>(socket: Either<T>) -> Socket<T> {
        match socket {
            Either::Blocking(socket) => socket,
            Either::Async(_) => unreachable!(),
        }
    }
}

impl Sockets for Api {
    type Socket<T: Kind> = Either<T>;

    fn origin(&self) -> (Context, Api) {
        (context(), *self)
    }

    fn hand_over<T: Kind>(socket: Either<T>) -> Either<T> {
        socket
    }
}
