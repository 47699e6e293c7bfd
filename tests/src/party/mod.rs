//! One end of a test that runs over many socket types and implementations.

mod any_socket;

use std::{fmt::Display, thread, time::Duration};

use zmtp_mio::{Context, Monitor, Options, SocketType as Type};

use self::any_socket::any_socket;
pub use self::any_socket::{AnySocket, Frames};
use crate::{Api, PATIENCE, context, ms};

/// A socket with a name. Its own calls deal in bodies of one frame, whatever the pattern: a DEALER
/// adds an envelope, and a REP or ROUTER answers each message with its name.
pub struct Party {
    /// For whole messages.
    pub socket: Box<dyn AnySocket>,
    pub socket_type: Type,
    pub name: String,
}

impl Party {
    pub fn around(socket: Box<dyn AnySocket>, socket_type: Type, name: &str) -> Self {
        Self { socket, socket_type, name: name.into() }
    }

    /// A socket of ours that has its name as its routing id, if its type can have one.
    pub fn announcing(
        context: &Context,
        api: Api,
        socket_type: Type,
        name: &str,
        mut options: Options,
    ) -> Self {
        if socket_type.announces_routing_id() {
            options = options.routing_id(name.parse().unwrap());
        }
        Self::around(any_socket(context, api, socket_type, options), socket_type, name)
    }

    /// It has a context of its own and does not linger. A subscriber wants everything, and a DEALER
    /// has its name as its routing id.
    pub fn ours(api: Api, socket_type: Type, name: &str, options: Options) -> Self {
        let options = match socket_type {
            Type::Dealer => options.routing_id(name.parse().unwrap()),
            _ => options,
        };
        let socket = any_socket(&context(), api, socket_type, options.linger(ms(0)));
        Self::around(socket, socket_type, name).subscribed()
    }

    pub(crate) fn subscribed(mut self) -> Self {
        if matches!(self.socket_type, Type::Sub | Type::XSub) {
            self.socket.subscribe(b"");
        }
        self
    }

    pub fn bind(mut self, endpoint: impl Display) -> Self {
        self.socket.bind(&endpoint.to_string());
        self
    }

    pub fn connect(mut self, endpoint: impl Display) -> Self {
        self.socket.connect(&endpoint.to_string());
        self
    }

    pub fn monitor(&self) -> Monitor {
        self.socket.monitor()
    }

    /// Whether a socket of this type gets the other side's messages.
    pub fn hears(socket_type: Type) -> bool {
        !matches!(socket_type, Type::Pub | Type::XPub | Type::Push)
    }

    /// Sends `body` if the type can speak first and there is room, and returns what it hears next.
    pub fn take_turn(&mut self, body: &str) -> Option<String> {
        self.send_timeout(body.as_bytes(), ms(0));
        if !Self::hears(self.socket_type) {
            thread::sleep(ms(5));
            return None;
        }
        // A REQ can do nothing else until its reply has come.
        let timeout = if self.socket_type == Type::Req { PATIENCE } else { ms(5) };
        self.recv_timeout(timeout).map(|body| String::from_utf8(body).unwrap())
    }

    #[track_caller]
    pub fn send(&mut self, body: impl AsRef<[u8]>) {
        assert!(self.send_timeout(body.as_ref(), PATIENCE), "no room to send");
    }

    /// The last frame of the next message.
    #[track_caller]
    pub fn recv(&mut self) -> Vec<u8> {
        self.recv_timeout(PATIENCE).expect("no message came")
    }

    fn send_timeout(&mut self, body: &[u8], timeout: Duration) -> bool {
        match self.socket_type {
            Type::Sub | Type::XSub | Type::Pull | Type::Rep | Type::Router => false,
            Type::Dealer => self.socket.send_within(&[vec![], body.into()], timeout),
            _ => self.socket.send_within(&[body.into()], timeout),
        }
    }

    pub fn recv_timeout(&mut self, timeout: Duration) -> Option<Vec<u8>> {
        let sign = |mut request: Frames| {
            *request.last_mut().unwrap() = self.name.clone().into();
            request
        };
        match self.socket_type {
            Type::Pub | Type::Push => None,
            Type::Rep | Type::Router => self.socket.serve(timeout, &sign)?.pop(),
            _ => self.socket.recv_within(timeout)?.pop(),
        }
    }
}
