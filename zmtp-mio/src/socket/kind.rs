//! The types of socket, and the traits that say which calls each has.
//!
//! | Type | Talks to | Sends to | Receives |
//! |---|---|---|---|
//! | [`Pub`], [`XPub`] | `Sub`, `XSub` | each peer with a matching subscription | `XPub`: subscriptions |
//! | [`Sub`], [`XSub`] | `Pub`, `XPub` | `XSub`: every peer | what it subscribed to |
//! | [`Push`] | `Pull` | its peers in turn | |
//! | [`Pull`] | `Push` | | from all peers |
//! | [`Req`] | `Rep`, `Router` | its peers in turn | the reply |
//! | [`Rep`] | `Req`, `Dealer` | the peer that asked | requests |
//! | [`Dealer`] | `Rep`, `Dealer`, `Router` | its peers in turn | from all peers |
//! | [`Router`] | `Req`, `Dealer`, `Router` | the peer that it names | from all peers, with their ids |
//! | [`Pair`] | `Pair` | its one peer | from its one peer |
//!
//! A call that the pattern does not have does not compile:
//!
//! ```compile_fail,E0599
//! # fn misuse(mut socket: zmtp_mio::Socket<zmtp_mio::Sub>) {
//! socket.send("a SUB only receives");
//! # }
//! ```
//! ```compile_fail,E0599
//! # fn misuse(mut socket: zmtp_mio::Socket<zmtp_mio::Push>) {
//! socket.recv(); // A PUSH only sends.
//! # }
//! ```
//! ```compile_fail,E0599
//! # fn misuse(mut socket: zmtp_mio::Socket<zmtp_mio::Router>) {
//! socket.send("a ROUTER must say to whom");
//! # }
//! ```
//! ```compile_fail,E0599
//! # fn misuse(mut socket: zmtp_mio::Socket<zmtp_mio::Rep>) {
//! socket.send("a REP only answers");
//! # }
//! ```
//! ```compile_fail,E0599
//! # fn misuse(mut socket: zmtp_mio::Socket<zmtp_mio::Req>) {
//! socket.recv(); // A REQ must ask first.
//! # }
//! ```

use std::marker::PhantomData;

use zmtp_core::SocketType;

pub(super) mod sealed {
    pub trait Sealed {}
}

/// A socket type, or one half of one.
pub trait Role: sealed::Sealed + Send + Sync + Unpin + 'static {
    /// What it is on the wire.
    const TYPE: SocketType;
}

/// A type of socket that a [`Context`](crate::Context) can make.
pub trait Kind: Role {}

/// Has `send` and `send_multipart`.
pub trait Sends: Role {}

/// Has `recv` and `recv_ref`, which return just a message.
pub trait Receives: Role {}

/// Has `wait_for_subscribers`.
pub trait Publishes: Role {}

/// Has `subscribe` and `unsubscribe`.
pub trait Subscribes: Role {}

/// Sends and receives independently, and so can be [split](crate::Socket::split).
pub trait Duplex: Kind {}

/// A type that a [`proxy`](crate::proxy) can join to a socket of type `Other`.
pub trait Proxies<Other: Kind>: Kind {}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident: $($ability:path),*;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $name {}
        impl sealed::Sealed for $name {}
        impl Role for $name {
            const TYPE: SocketType = SocketType::$name;
        }
        impl Kind for $name {}
        $(impl $ability for $name {})*
    )*};
}

kinds! {
    /// Sends each message to the peers that subscribed to a prefix of its first frame.
    Pub: Sends, Publishes;
    /// Receives the messages that match its subscriptions, of which it starts with none.
    Sub: Receives, Subscribes;
    /// A [`Pub`] that receives its peers' [`Subscription`](crate::Subscription)s, and whatever else
    /// they send. It must receive them: once 16 times the queue limit is unread, new ones wait.
    XPub: Sends, Receives, Publishes, Duplex, Proxies<XSub>;
    /// A [`Sub`] that can also subscribe by sending, sends other messages to all its peers, and does
    /// not filter what arrives.
    XSub: Sends, Receives, Subscribes, Duplex, Proxies<XPub>;
    /// Sends each message to one peer, in turn among those with room.
    Push: Sends, Proxies<Pull>;
    /// Receives from all its peers fairly.
    Pull: Receives, Proxies<Push>;
    /// Sends one request at a time, and receives its reply.
    Req: ;
    /// Receives requests, each with the means to answer it.
    Rep: ;
    /// Sends like a [`Push`] and receives like a [`Pull`]. Towards a [`Rep`], each message must start
    /// with an empty frame.
    Dealer: Sends, Receives, Duplex, Proxies<Router>, Proxies<Dealer>;
    /// Knows each peer by a [`RoutingId`](crate::RoutingId), which it receives with each message and
    /// names to send one. A [`Req`]'s envelope, through its empty frame, is part of the message.
    Router: Duplex, Proxies<Dealer>;
    /// Talks both ways to one peer, and refuses a second.
    Pair: Sends, Receives, Duplex, Proxies<Pair>;
}

/// The sending half of a socket of type `T`.
#[derive(Debug)]
pub struct SendHalf<T>(PhantomData<T>);

/// The receiving half of a socket of type `T`.
#[derive(Debug)]
pub struct RecvHalf<T>(PhantomData<T>);

impl<T: Duplex> sealed::Sealed for SendHalf<T> {}
impl<T: Duplex> Role for SendHalf<T> {
    const TYPE: SocketType = T::TYPE;
}
impl<T: Duplex + Sends> Sends for SendHalf<T> {}
impl Publishes for SendHalf<XPub> {}
impl Subscribes for SendHalf<XSub> {}

impl<T: Duplex> sealed::Sealed for RecvHalf<T> {}
impl<T: Duplex> Role for RecvHalf<T> {
    const TYPE: SocketType = T::TYPE;
}
impl<T: Duplex + Receives> Receives for RecvHalf<T> {}
