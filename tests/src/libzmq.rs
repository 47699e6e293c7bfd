//! The libzmq that the `zmq` crate builds.

use std::time::Duration;

use zmtp_mio::SocketType;

use crate::{
    AnySocket, Api, Frames, PATIENCE, Party, eager,
    scenario::{Libzmq, Setting},
};

/// Whose socket is at the other end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    Ours,
    Libzmq,
}

pub const BOTH: [Peer; 2] = [Peer::Ours, Peer::Libzmq];

/// A socket with a context of its own. It does not linger, and its calls wait for [`PATIENCE`].
pub fn socket(socket_type: SocketType) -> zmq::Socket {
    socket_in(&zmq::Context::new(), socket_type)
}

fn socket_in(context: &zmq::Context, socket_type: SocketType) -> zmq::Socket {
    let socket_type = match socket_type {
        SocketType::Pub => zmq::PUB,
        SocketType::Sub => zmq::SUB,
        SocketType::XPub => zmq::XPUB,
        SocketType::XSub => zmq::XSUB,
        SocketType::Push => zmq::PUSH,
        SocketType::Pull => zmq::PULL,
        SocketType::Req => zmq::REQ,
        SocketType::Rep => zmq::REP,
        SocketType::Dealer => zmq::DEALER,
        SocketType::Router => zmq::ROUTER,
        SocketType::Pair => zmq::PAIR,
        _ => panic!("libzmq has no {socket_type} socket"),
    };
    let socket = context.socket(socket_type).unwrap();
    socket.set_linger(0).unwrap();
    socket.set_sndtimeo(millis(PATIENCE)).unwrap();
    socket.set_rcvtimeo(millis(PATIENCE)).unwrap();
    socket
}

impl Party {
    pub fn new(peer: Peer, socket_type: SocketType, name: &str) -> Self {
        match peer {
            Peer::Ours => Self::ours(Api::Blocking, socket_type, name, eager()),
            Peer::Libzmq => Self::libzmq(socket_type, name, |_| Ok(())),
        }
    }

    /// Like [`ours`](Self::ours).
    pub fn libzmq(
        socket_type: SocketType,
        name: &str,
        configure: impl FnOnce(&zmq::Socket) -> zmq::Result<()>,
    ) -> Self {
        let socket = socket(socket_type);
        socket.set_reconnect_ivl(10).unwrap();
        // Otherwise it drops messages itself.
        socket.set_sndhwm(0).unwrap();
        if socket_type == SocketType::Dealer {
            socket.set_identity(name.as_bytes()).unwrap();
        }
        configure(&socket).unwrap();
        Self::around(Box::new(socket), socket_type, name).subscribed()
    }
}

/// A context, for the scenarios.
#[derive(Default)]
pub struct Linked(zmq::Context);

fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap()
}

impl Libzmq for Linked {
    fn socket(&self, socket_type: SocketType, settings: &[Setting]) -> Box<dyn AnySocket> {
        let socket = socket_in(&self.0, socket_type);
        for setting in settings {
            match *setting {
                Setting::RoutingId(id) => socket.set_identity(id.as_bytes()),
                Setting::HeartbeatInterval(time) => socket.set_heartbeat_ivl(millis(time)),
                Setting::HeartbeatTimeout(time) => socket.set_heartbeat_timeout(millis(time)),
                Setting::HeartbeatTtl(time) => socket.set_heartbeat_ttl(millis(time)),
                Setting::PlainServer => socket.set_plain_server(true),
                Setting::PlainClient(user, password) => socket
                    .set_plain_username(Some(user))
                    .and(socket.set_plain_password(Some(password))),
                Setting::CurveServer(_) | Setting::CurveClient(..) => {
                    panic!("this build of libzmq has no CURVE")
                }
            }
            .unwrap();
        }
        Box::new(socket)
    }
}

/// A REQ out of turn, and a call that a freeze interrupts, count as timing out.
fn unless_timed_out<T>(result: zmq::Result<T>) -> Option<T> {
    match result {
        Err(zmq::Error::EAGAIN | zmq::Error::EFSM | zmq::Error::EINTR) => None,
        other => Some(other.unwrap()),
    }
}

impl AnySocket for zmq::Socket {
    fn bind(&mut self, endpoint: &str) -> String {
        Self::bind(self, endpoint).unwrap();
        self.get_last_endpoint().unwrap().unwrap()
    }

    fn connect(&mut self, endpoint: &str) {
        Self::connect(self, endpoint).unwrap();
    }

    fn send_within(&mut self, message: &[Vec<u8>], timeout: Duration) -> bool {
        self.set_sndtimeo(millis(timeout)).unwrap();
        unless_timed_out(self.send_multipart(message, 0)).is_some()
    }

    fn recv_within(&mut self, timeout: Duration) -> Option<Frames> {
        self.set_rcvtimeo(millis(timeout)).unwrap();
        unless_timed_out(self.recv_multipart(0))
    }

    fn subscribe(&mut self, prefix: &[u8]) {
        match self.get_socket_type().unwrap() {
            zmq::XSUB => AnySocket::send(self, &[[&[1], prefix].concat()]),
            _ => self.set_subscribe(prefix).unwrap(),
        }
    }

    fn unsubscribe(&mut self, prefix: &[u8]) {
        match self.get_socket_type().unwrap() {
            zmq::XSUB => AnySocket::send(self, &[[&[0], prefix].concat()]),
            _ => self.set_unsubscribe(prefix).unwrap(),
        }
    }
}
