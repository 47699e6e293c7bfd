//! A socket of any type and either implementation, for cases that run over many of them.

use std::{thread, time::Duration};

use zmtp_mio::{Context, Message, Monitor, Options, Socket, SocketType as Type};

use super::{PATIENCE, eager, ms};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Peer {
    Ours,
    Libzmq,
}

pub(crate) const BOTH: [Peer; 2] = [Peer::Ours, Peer::Libzmq];

/// The types that may talk to each other.
pub(crate) const PAIRS: [(Type, Type); 12] = [
    (Type::Pub, Type::Sub),
    (Type::Pub, Type::XSub),
    (Type::XPub, Type::Sub),
    (Type::XPub, Type::XSub),
    (Type::Push, Type::Pull),
    (Type::Req, Type::Rep),
    (Type::Req, Type::Router),
    (Type::Dealer, Type::Rep),
    (Type::Dealer, Type::Router),
    (Type::Dealer, Type::Dealer),
    (Type::Router, Type::Router),
    (Type::Pair, Type::Pair),
];

macro_rules! any_socket {
    ($($kind:ident),*) => {
        enum Any {
            $($kind(Socket<zmtp_mio::$kind>),)*
            Libzmq(zmq::Socket),
        }

        impl Any {
            fn ours(socket_type: Type, options: Options) -> Self {
                let context = Context::new().unwrap();
                match socket_type {
                    $(Type::$kind => Self::$kind(context.socket_with(options).unwrap()),)*
                    other => panic!("{other} is not covered"),
                }
            }
        }

        impl Party {
            pub(crate) fn bind(mut self, endpoint: &str) -> Self {
                match &mut self.socket {
                    $(Any::$kind(socket) => drop(socket.bind(endpoint).unwrap()),)*
                    Any::Libzmq(socket) => socket.bind(endpoint).unwrap(),
                }
                self
            }

            pub(crate) fn connect(mut self, endpoint: &str) -> Self {
                match &mut self.socket {
                    $(Any::$kind(socket) => socket.connect(endpoint).unwrap(),)*
                    Any::Libzmq(socket) => socket.connect(endpoint).unwrap(),
                }
                self
            }

            pub(crate) fn monitor(&self) -> Monitor {
                match &self.socket {
                    $(Any::$kind(socket) => socket.monitor(),)*
                    Any::Libzmq(_) => panic!("only our sockets are monitored"),
                }
            }
        }
    };
}

any_socket!(Pub, Sub, XPub, XSub, Push, Pull, Req, Rep, Dealer, Router, Pair);

/// A subscriber wants everything. A DEALER has its name as its routing id and sends an envelope, and
/// a REP or ROUTER answers each message with its name.
pub(crate) struct Party {
    socket: Any,
    pub(crate) socket_type: Type,
    pub(crate) name: String,
    /// A pending reply borrows its socket, so our REQ asks only when it is to receive.
    request: Vec<u8>,
}

impl Party {
    pub(crate) fn new(peer: Peer, socket_type: Type, name: &str) -> Self {
        match peer {
            Peer::Ours => Self::ours(socket_type, name, eager()),
            Peer::Libzmq => Self::libzmq(socket_type, name, |_| Ok(())),
        }
    }

    pub(crate) fn ours(socket_type: Type, name: &str, options: Options) -> Self {
        let options = match socket_type {
            Type::Dealer => options.routing_id(name.parse().unwrap()),
            _ => options,
        };
        Self::around(Any::ours(socket_type, options.linger(ms(0))), socket_type, name)
    }

    pub(crate) fn libzmq(
        socket_type: Type,
        name: &str,
        configure: impl FnOnce(&zmq::Socket) -> zmq::Result<()>,
    ) -> Self {
        let kind = match socket_type {
            Type::Pub => zmq::PUB,
            Type::Sub => zmq::SUB,
            Type::XPub => zmq::XPUB,
            Type::XSub => zmq::XSUB,
            Type::Push => zmq::PUSH,
            Type::Pull => zmq::PULL,
            Type::Req => zmq::REQ,
            Type::Rep => zmq::REP,
            Type::Dealer => zmq::DEALER,
            Type::Router => zmq::ROUTER,
            Type::Pair => zmq::PAIR,
            other => panic!("{other} is not covered"),
        };
        let socket = zmq::Context::new().socket(kind).unwrap();
        socket.set_linger(0).unwrap();
        socket.set_reconnect_ivl(10).unwrap();
        // Otherwise it drops messages itself.
        socket.set_sndhwm(0).unwrap();
        if socket_type == Type::Dealer {
            socket.set_identity(name.as_bytes()).unwrap();
        }
        configure(&socket).unwrap();
        Self::around(Any::Libzmq(socket), socket_type, name)
    }

    fn around(mut socket: Any, socket_type: Type, name: &str) -> Self {
        match (&mut socket, socket_type) {
            (Any::Sub(socket), _) => socket.subscribe("").unwrap(),
            (Any::XSub(socket), _) => socket.subscribe("").unwrap(),
            (Any::Libzmq(socket), Type::Sub) => socket.set_subscribe(b"").unwrap(),
            (Any::Libzmq(socket), Type::XSub) => socket.send(&[1][..], 0).unwrap(),
            _ => {}
        }
        Self { socket, socket_type, name: name.into(), request: Vec::new() }
    }

    /// Whether a socket of this type gets the other side's messages.
    pub(crate) fn hears(socket_type: Type) -> bool {
        !matches!(socket_type, Type::Pub | Type::XPub | Type::Push)
    }

    /// Sends `body` if the type can speak first and there is room, and returns what it hears next.
    pub(crate) fn take_turn(&mut self, body: &str) -> Option<String> {
        self.send_timeout(body.as_bytes(), ms(0));
        let timeout = match self.socket {
            Any::Req(_) => PATIENCE,
            _ => ms(5),
        };
        if !Self::hears(self.socket_type) {
            thread::sleep(timeout);
            return None;
        }
        self.recv_timeout(timeout).map(|body| String::from_utf8(body).unwrap())
    }

    #[track_caller]
    pub(crate) fn send(&mut self, body: impl AsRef<[u8]>) {
        assert!(self.send_timeout(body.as_ref(), PATIENCE), "no room to send");
    }

    /// The last frame of the next message.
    #[track_caller]
    pub(crate) fn recv(&mut self) -> Vec<u8> {
        self.recv_timeout(PATIENCE).expect("no message came")
    }

    fn send_timeout(&mut self, body: &[u8], timeout: Duration) -> bool {
        let enveloped = [b"", body];
        let frames = &enveloped[usize::from(self.socket_type != Type::Dealer)..];
        match &mut self.socket {
            Any::Pub(socket) => socket.send_timeout(body, timeout).is_ok(),
            Any::XPub(socket) => socket.send_timeout(body, timeout).is_ok(),
            Any::Push(socket) => socket.send_timeout(body, timeout).is_ok(),
            Any::Pair(socket) => socket.send_timeout(body, timeout).is_ok(),
            Any::Dealer(socket) => socket.send_multipart_timeout(frames, timeout).is_ok(),
            Any::Req(_) => {
                self.request = body.into();
                true
            }
            Any::Libzmq(socket)
                if !matches!(
                    self.socket_type,
                    Type::Sub | Type::XSub | Type::Pull | Type::Rep | Type::Router
                ) =>
            {
                socket.set_sndtimeo(timeout.as_millis() as i32).unwrap();
                socket.send_multipart(frames, 0).is_ok()
            }
            _ => false,
        }
    }

    pub(crate) fn recv_timeout(&mut self, timeout: Duration) -> Option<Vec<u8>> {
        let name = self.name.as_bytes();
        let message: Message = match &mut self.socket {
            Any::Pub(_) | Any::Push(_) => return None,
            Any::Sub(socket) => socket.recv_timeout(timeout).ok()?,
            Any::XPub(socket) => socket.recv_timeout(timeout).ok()?,
            Any::XSub(socket) => socket.recv_timeout(timeout).ok()?,
            Any::Pull(socket) => socket.recv_timeout(timeout).ok()?,
            Any::Dealer(socket) => socket.recv_timeout(timeout).ok()?,
            Any::Pair(socket) => socket.recv_timeout(timeout).ok()?,
            Any::Req(socket) => socket.request_timeout(&self.request, timeout).ok()?,
            Any::Rep(socket) => {
                let (request, responder) = socket.recv_timeout(timeout).ok()?;
                responder.send(name).unwrap();
                request
            }
            Any::Router(socket) => {
                let (id, request) = socket.recv_timeout(timeout).ok()?;
                let reply = request.iter().take(request.len() - 1).chain([name]);
                // The client may have been killed since.
                let _ = socket.send_multipart_to(&id, reply);
                request
            }
            Any::Libzmq(socket) => {
                socket.set_rcvtimeo(timeout.as_millis() as i32).unwrap();
                let mut frames = socket.recv_multipart(0).ok()?;
                let last = frames.pop();
                if matches!(self.socket_type, Type::Rep | Type::Router) {
                    frames.push(name.into());
                    socket.send_multipart(frames, 0).unwrap();
                }
                return last;
            }
        };
        message.iter().last().map(Vec::from)
    }
}
