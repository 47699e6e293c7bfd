//! One face for a socket of any type, mode and implementation, so that a scenario is written once.

use std::{convert::identity, sync::LazyLock, time::Duration};

use tokio::runtime::{Builder, Runtime};
use zmtp_mio::{
    Async, Blocking, Context, Dealer, Error, Message, Monitor, Options, Pair, Pub, Pull, Push, Rep,
    Req, Router, RoutingId, Socket, SocketType, Sub, XPub, XSub,
};

use crate::PATIENCE;

/// A message as libzmq shows it: a ROUTER's starts with the routing id.
pub type Frames = Vec<Vec<u8>>;

/// A socket. A call panics if it fails, or if the socket's type does not have it.
pub trait Party {
    /// Returns the endpoint with its wildcards filled in.
    fn bind(&mut self, endpoint: &str) -> String;

    /// Returns at once.
    fn connect(&mut self, endpoint: &str);

    /// Sends one message.
    fn send(&mut self, _message: &[Vec<u8>]) {
        panic!("this type cannot send");
    }

    /// The next message, if one comes in time.
    fn recv_within(&mut self, _timeout: Duration) -> Option<Frames> {
        panic!("this type cannot receive");
    }

    /// Adds a prefix.
    fn subscribe(&mut self, _prefix: &[u8]) {
        panic!("this type cannot subscribe");
    }

    /// Removes a prefix.
    fn unsubscribe(&mut self, _prefix: &[u8]) {
        panic!("this type cannot unsubscribe");
    }

    /// The next message.
    fn recv(&mut self) -> Frames {
        self.recv_within(PATIENCE).expect("no message came")
    }

    /// Sends a request, lets the server act `meanwhile`, and returns the reply.
    fn ask(&mut self, request: &[Vec<u8>], meanwhile: &mut dyn FnMut()) -> Frames {
        self.send(request);
        meanwhile();
        self.recv()
    }

    /// Sends the next message back to where it came from, and returns it.
    fn echo(&mut self) -> Frames {
        let message = self.recv();
        self.send(&message);
        message
    }
}

/// Which of our two APIs a party goes through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// [`Socket`].
    Blocking,
    /// [`zmtp_mio::AsyncSocket`], under tokio.
    Async,
}

/// Makes one of our sockets.
pub fn ours(
    ctx: &Context,
    api: Api,
    socket_type: SocketType,
    options: Options,
) -> (Box<dyn Party>, Monitor) {
    macro_rules! make {
        ($($kind:ident)*) => {
            match (socket_type, api) {$(
                (SocketType::$kind, Api::Blocking) => {
                    let socket = ctx.socket_with::<$kind>(options).unwrap();
                    let monitor = socket.monitor();
                    (Box::new(socket), monitor)
                }
                (SocketType::$kind, Api::Async) => {
                    let socket = ctx.async_socket_with::<$kind>(options).unwrap();
                    let monitor = socket.monitor();
                    (Box::new(socket), monitor)
                }
            )*
                _ => panic!("there is no {socket_type} socket"),
            }
        };
    }
    make!(Pub Sub XPub XSub Push Pull Req Rep Dealer Router Pair)
}

fn frames(message: &Message) -> Frames {
    message.iter().map(<[u8]>::to_vec).collect()
}

fn unless_timed_out<T>(result: zmtp_mio::Result<T>) -> Option<T> {
    match result {
        Err(Error::TimedOut) => None,
        other => Some(other.unwrap()),
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    static TOKIO: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().build().unwrap());
    TOKIO.block_on(future)
}

/// `$finish` turns what a call returns into its result.
macro_rules! calls {
    ($finish:ident send) => {
        fn send(&mut self, message: &[Vec<u8>]) {
            match message {
                [body] => $finish(self.send_timeout(body, PATIENCE)).unwrap(),
                _ => $finish(self.send_multipart_timeout(message, PATIENCE)).unwrap(),
            }
        }
    };
    ($finish:ident recv) => {
        fn recv_within(&mut self, timeout: Duration) -> Option<Frames> {
            unless_timed_out($finish(self.recv_timeout(timeout))).map(|message| frames(&message))
        }
    };
    ($finish:ident subscribe) => {
        fn subscribe(&mut self, prefix: &[u8]) {
            Self::subscribe(self, prefix).unwrap();
        }

        fn unsubscribe(&mut self, prefix: &[u8]) {
            Self::unsubscribe(self, prefix).unwrap();
        }
    };
    ($finish:ident route) => {
        fn send(&mut self, message: &[Vec<u8>]) {
            let id = RoutingId::new(&message[0]).unwrap();
            $finish(self.send_multipart_to_timeout(&id, &message[1..], PATIENCE)).unwrap();
        }

        fn recv_within(&mut self, timeout: Duration) -> Option<Frames> {
            let (id, message) = unless_timed_out($finish(self.recv_ref_timeout(timeout)))?;
            let frames = [id.as_ref()].into_iter().chain(message);
            Some(frames.map(<[u8]>::to_vec).collect())
        }
    };
    ($finish:ident ask) => {
        fn ask(&mut self, request: &[Vec<u8>], meanwhile: &mut dyn FnMut()) -> Frames {
            let mut pending = $finish(self.send_multipart_timeout(request, PATIENCE)).unwrap();
            meanwhile();
            frames(&$finish(pending.recv_timeout(PATIENCE)).unwrap())
        }
    };
    ($finish:ident echo) => {
        fn echo(&mut self) -> Frames {
            let (request, responder) = $finish(self.recv_timeout(PATIENCE)).unwrap();
            $finish(responder.send_multipart(&request)).unwrap();
            frames(&request)
        }
    };
}

macro_rules! parties {
    ($($kind:ident: $($calls:ident)*;)*) => {$(
        parties!(@one $kind Blocking identity $($calls)*);
        parties!(@one $kind Async block_on $($calls)*);
    )*};
    (@one $kind:ident $mode:ident $finish:ident $($calls:ident)*) => {
        impl Party for Socket<$kind, $mode> {
            fn bind(&mut self, endpoint: &str) -> String {
                Self::bind(self, endpoint).unwrap().to_string()
            }

            fn connect(&mut self, endpoint: &str) {
                Self::connect(self, endpoint).unwrap();
            }

            $(calls!($finish $calls);)*
        }
    };
}

parties! {
    Pub: send;
    Sub: recv subscribe;
    XPub: send recv;
    XSub: send recv subscribe;
    Push: send;
    Pull: recv;
    Req: ask;
    Rep: echo;
    Dealer: send recv;
    Router: route;
    Pair: send recv;
}
