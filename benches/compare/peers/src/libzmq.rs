//! libzmq with libsodium, which the `arzmq` crate builds from source.

use anyhow::Result;
use arzmq::context::Context;
use arzmq::message::Message;
use arzmq::security::SecurityMechanism;
use arzmq::socket::{self as zmq, RecvFlags, SendFlags, SocketOption};
use harness::{
    CLIENT_KEYS, Calls, Digest, Job, Library, Link, Pattern, Receiver, Requester, SERVER_KEYS,
    Security, Sender, Side, unsupported,
};

pub fn run(job: &Job) -> Result<()> {
    if job.work.calls == Calls::Async {
        return unsupported();
    }
    // The size of reads and writes. Each peer has such buffers, so many peers keep the default.
    let batch = match job.work.pattern {
        Pattern::FanOut(100..) | Pattern::FanIn(_) => 8192,
        _ => 64_000,
    };
    let context = Context::new()?;
    job.run(Libzmq { context, batch })
}

struct Libzmq {
    context: Context,
    batch: i32,
}

struct Socket<S>(S);

/// A macro, because the trait that arzmq's socket types share is private.
macro_rules! open {
    ($libzmq:expr, $kind:ident, $link:expr) => {{
        let socket = zmq::$kind::from_context(&$libzmq.context)?;
        for (option, value) in $libzmq.options($link) {
            socket.set_sockopt_int(option, value)?;
        }
        if $link.work.security == Security::Curve {
            socket.set_security_mechanism(&curve($link.side))?;
        }
        match $link.side {
            Side::Bind => socket.bind($link.endpoint).map(|()| $link.listening())?,
            Side::Connect => socket.connect($link.endpoint)?,
        }
        socket
    }};
}

impl Libzmq {
    fn options(&self, link: Link<'_>) -> [(SocketOption, i32); 5] {
        let limit = link.high_water_mark() as i32;
        // Subscriptions flow upstream, and a limit in that direction would drop some.
        let (send_limit, receive_limit) = match (link.work.pattern, link.side) {
            (Pattern::Prefixes(_), Side::Bind) => (limit, 0),
            (Pattern::Prefixes(_), Side::Connect) => (0, limit),
            _ => (limit, limit),
        };
        [
            (SocketOption::SendHighWatermark, send_limit),
            (SocketOption::ReceiveHighWatermark, receive_limit),
            (SocketOption::InBatchSize, self.batch),
            (SocketOption::OutBatchSize, self.batch),
            (SocketOption::Backlog, 1024),
        ]
    }
}

fn curve(side: Side) -> SecurityMechanism {
    match side {
        Side::Bind => SecurityMechanism::CurveServer { secret_key: SERVER_KEYS.secret.into() },
        Side::Connect => SecurityMechanism::CurveClient {
            server_key: SERVER_KEYS.public.into(),
            public_key: CLIENT_KEYS.public.into(),
            secret_key: CLIENT_KEYS.secret.into(),
        },
    }
}

fn echo(socket: impl zmq::Sender + zmq::Receiver) -> Result<()> {
    loop {
        let frame = socket.recv_msg(RecvFlags::empty())?;
        let mut flags = SendFlags::empty();
        flags.set(SendFlags::SEND_MORE, frame.get_more());
        socket.send_msg(frame, flags)?;
    }
}

impl Library for Libzmq {
    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        Ok(Socket(open!(self, PushSocket, link)))
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        Ok(Socket(open!(self, PullSocket, link)))
    }

    async fn publisher(&self, link: Link<'_>, _: usize) -> Result<impl Sender> {
        let socket = open!(self, PublishSocket, link);
        socket.set_nodrop(true)?;
        Ok(Socket(socket))
    }

    async fn subscriber(&self, link: Link<'_>, prefixes: &[&[u8]]) -> Result<impl Receiver> {
        let socket = open!(self, SubscribeSocket, link);
        for prefix in prefixes {
            socket.subscribe(prefix)?;
        }
        Ok(Socket(socket))
    }

    async fn dealer(&self, link: Link<'_>) -> Result<impl Sender + Receiver> {
        Ok(Socket(open!(self, DealerSocket, link)))
    }

    async fn router(&self, link: Link<'_>) -> Result<()> {
        echo(open!(self, RouterSocket, link))
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        Ok(Socket(open!(self, RequestSocket, link)))
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        echo(open!(self, ReplySocket, link))
    }

    async fn proxy(&self, front: Link<'_>, back: Link<'_>) -> Result<()> {
        let (front, back) = (open!(self, PullSocket, front), open!(self, PushSocket, back));
        Ok(arzmq::proxy(&front, &back, None::<&zmq::PushSocket>)?)
    }
}

impl<S: zmq::Sender> Sender for Socket<S> {
    async fn send(&mut self, body: &'static [u8]) -> Result<()> {
        Ok(self.0.send_msg(Message::from(body), SendFlags::empty())?)
    }

    async fn send_topic(&mut self, topic: &'static [u8], body: &'static [u8]) -> Result<()> {
        self.0.send_msg(Message::from(topic), SendFlags::SEND_MORE)?;
        self.send(body).await
    }
}

impl<S: zmq::Receiver> Receiver for Socket<S> {
    async fn recv(&mut self) -> Result<Digest> {
        let mut digest = Digest::default();
        loop {
            let frame = self.0.recv_msg(RecvFlags::empty())?;
            digest = digest.and(&frame.as_bytes());
            if !frame.get_more() {
                return Ok(digest);
            }
        }
    }
}
