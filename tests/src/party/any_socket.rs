//! One face for a socket of any type, mode and implementation.

use std::time::Duration;

use zmtp_mio::{
    Context, Dealer, Error, Message, Monitor, Options, Pair, Pub, Pull, Push, Rep, Req, Router,
    RoutingId, SocketType, Sub, XPub, XSub,
};

use crate::{Api, Either, PATIENCE};

/// A message as libzmq shows it: a ROUTER's starts with the routing id.
pub type Frames = Vec<Vec<u8>>;

/// A socket. A call panics if it fails, or if the socket's type does not have it.
pub trait AnySocket: Send {
    /// Returns the endpoint with its wildcards filled in.
    fn bind(&mut self, endpoint: &str) -> String;

    /// Returns at once.
    fn connect(&mut self, endpoint: &str);

    fn monitor(&self) -> Monitor {
        panic!("only our sockets are monitored");
    }

    /// Returns whether the message was taken in time.
    fn send_within(&mut self, _message: &[Vec<u8>], _timeout: Duration) -> bool {
        panic!("this type cannot send");
    }

    /// The next message, if one comes in time.
    fn recv_within(&mut self, _timeout: Duration) -> Option<Frames> {
        panic!("this type cannot receive");
    }

    fn subscribe(&mut self, _prefix: &[u8]) {
        panic!("this type cannot subscribe");
    }

    fn unsubscribe(&mut self, _prefix: &[u8]) {
        panic!("this type cannot unsubscribe");
    }

    fn send(&mut self, message: &[Vec<u8>]) {
        assert!(self.send_within(message, PATIENCE), "the message was not taken");
    }

    fn recv(&mut self) -> Frames {
        self.recv_within(PATIENCE).expect("no message came")
    }

    /// Sends a request, lets the server act `meanwhile`, and returns the reply.
    fn ask(&mut self, request: &[Vec<u8>], meanwhile: &mut dyn FnMut()) -> Frames {
        self.send(request);
        meanwhile();
        self.recv()
    }

    /// Answers the next message, if one comes in time, and returns it.
    fn serve(&mut self, timeout: Duration, answer: &dyn Fn(Frames) -> Frames) -> Option<Frames> {
        let request = self.recv_within(timeout)?;
        // The client may have been killed since.
        self.send_within(&answer(request.clone()), PATIENCE);
        Some(request)
    }

    /// Sends the next message back to where it came from, and returns it.
    fn echo(&mut self) -> Frames {
        self.serve(PATIENCE, &|request| request).expect("no message came")
    }
}

/// Makes one of our sockets.
pub(super) fn any_socket(
    context: &Context,
    api: Api,
    socket_type: SocketType,
    options: Options,
) -> Box<dyn AnySocket> {
    macro_rules! make {
        ($($kind:ident)*) => {
            match socket_type {
                $(SocketType::$kind => Box::new(Ours::<$kind> {
                    socket: Either::new(context, api, options),
                    request: Frames::new(),
                }),)*
                _ => panic!("there is no {socket_type} socket"),
            }
        };
    }
    make!(Pub Sub XPub XSub Push Pull Req Rep Dealer Router Pair)
}

struct Ours<T: zmtp_mio::kind::Kind> {
    socket: Either<T>,
    /// A pending reply borrows its socket, so a REQ keeps its request until it is to receive.
    request: Frames,
}

fn frames(message: &Message) -> Frames {
    message.iter().map(<[u8]>::to_vec).collect()
}

/// Gives nothing if the time ran out or the peer has left.
fn unless_in_vain<T>(result: zmtp_mio::Result<T>) -> Option<T> {
    match result {
        Err(Error::TimedOut | Error::ReplyLost | Error::UnknownPeer(_)) => None,
        other => Some(other.unwrap()),
    }
}

macro_rules! calls {
    (send) => {
        fn send_within(&mut self, message: &[Vec<u8>], timeout: Duration) -> bool {
            let sent = match message {
                [body] => self.socket.send_timeout(body, timeout),
                _ => self.socket.send_multipart_timeout(message, timeout),
            };
            unless_in_vain(sent).is_some()
        }
    };
    (recv) => {
        fn recv_within(&mut self, timeout: Duration) -> Option<Frames> {
            Some(frames(&unless_in_vain(self.socket.recv_timeout(timeout))?))
        }
    };
    (subscribe) => {
        fn subscribe(&mut self, prefix: &[u8]) {
            self.socket.subscribe(prefix).unwrap();
        }

        fn unsubscribe(&mut self, prefix: &[u8]) {
            self.socket.unsubscribe(prefix).unwrap();
        }
    };
    (route) => {
        fn send_within(&mut self, message: &[Vec<u8>], timeout: Duration) -> bool {
            let id = RoutingId::new(&message[0]).unwrap();
            unless_in_vain(self.socket.send_multipart_to_timeout(&id, &message[1..], timeout))
                .is_some()
        }

        fn recv_within(&mut self, timeout: Duration) -> Option<Frames> {
            let (id, message) = unless_in_vain(self.socket.recv_from(timeout))?;
            Some([id.as_ref()].into_iter().chain(&message).map(<[u8]>::to_vec).collect())
        }
    };
    (ask) => {
        fn send_within(&mut self, message: &[Vec<u8>], _timeout: Duration) -> bool {
            self.request = message.into();
            true
        }

        fn recv_within(&mut self, timeout: Duration) -> Option<Frames> {
            Some(frames(&unless_in_vain(self.socket.ask(&self.request, timeout, || {}))?))
        }

        fn ask(&mut self, request: &[Vec<u8>], meanwhile: &mut dyn FnMut()) -> Frames {
            frames(&self.socket.ask(request, PATIENCE, meanwhile).unwrap())
        }
    };
    (serve) => {
        fn serve(
            &mut self,
            timeout: Duration,
            answer: &dyn Fn(Frames) -> Frames,
        ) -> Option<Frames> {
            let served = self.socket.serve(timeout, |request| answer(frames(request)));
            Some(frames(&unless_in_vain(served)?))
        }
    };
}

macro_rules! sockets {
    ($($kind:ident: $($calls:ident)*;)*) => {$(
        impl AnySocket for Ours<$kind> {
            fn bind(&mut self, endpoint: &str) -> String {
                self.socket.bind(endpoint).unwrap().to_string()
            }

            fn connect(&mut self, endpoint: &str) {
                self.socket.connect(endpoint).unwrap();
            }

            fn monitor(&self) -> Monitor {
                self.socket.monitor()
            }

            $(calls!($calls);)*
        }
    )*};
}

sockets! {
    Pub: send;
    Sub: recv subscribe;
    XPub: send recv;
    XSub: send recv subscribe;
    Push: send;
    Pull: recv;
    Req: ask;
    Rep: serve;
    Dealer: send recv;
    Router: route;
    Pair: send recv;
}
