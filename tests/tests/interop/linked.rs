//! The libzmq that the `zmq` crate builds.

use std::time::Duration;

use zmtp_mio::SocketType;
use zmtp_tests::{
    PATIENCE,
    party::{Frames, Party},
    scenario::{Libzmq, Setting},
};

#[derive(Default)]
pub(crate) struct Linked(zmq::Context);

struct LinkedSocket(zmq::Socket);

fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap()
}

impl Libzmq for Linked {
    fn socket(&self, socket_type: SocketType, settings: &[Setting]) -> Box<dyn Party> {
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
        let socket = self.0.socket(socket_type).unwrap();
        socket.set_linger(0).unwrap();
        socket.set_sndtimeo(millis(PATIENCE)).unwrap();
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
        Box::new(LinkedSocket(socket))
    }
}

impl LinkedSocket {
    fn is_xsub(&self) -> bool {
        self.0.get_socket_type() == Ok(zmq::XSUB)
    }
}

impl Party for LinkedSocket {
    fn bind(&mut self, endpoint: &str) -> String {
        self.0.bind(endpoint).unwrap();
        self.0.get_last_endpoint().unwrap().unwrap()
    }

    fn connect(&mut self, endpoint: &str) {
        self.0.connect(endpoint).unwrap();
    }

    fn send(&mut self, message: &[Vec<u8>]) {
        self.0.send_multipart(message, 0).unwrap();
    }

    fn recv_within(&mut self, timeout: Duration) -> Option<Frames> {
        self.0.set_rcvtimeo(millis(timeout)).unwrap();
        match self.0.recv_multipart(0) {
            Err(zmq::Error::EAGAIN) => None,
            received => Some(received.unwrap()),
        }
    }

    fn subscribe(&mut self, prefix: &[u8]) {
        match self.is_xsub() {
            true => self.send(&[[&[1], prefix].concat()]),
            false => self.0.set_subscribe(prefix).unwrap(),
        }
    }

    fn unsubscribe(&mut self, prefix: &[u8]) {
        match self.is_xsub() {
            true => self.send(&[[&[0], prefix].concat()]),
            false => self.0.set_unsubscribe(prefix).unwrap(),
        }
    }
}
