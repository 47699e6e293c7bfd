//! rzmq.

use anyhow::Result;
use harness::{
    CLIENT_KEYS, Digest, Job, Library, Link, Receiver, Requester, SERVER_KEYS, Security, Sender,
    Side,
};
use rzmq::socket::options;
use rzmq::{Context, Msg, MsgFlags, SocketType};
use tokio::runtime::Runtime;

use crate::runtime::{Threads, driven_by_tokio};

pub fn run(job: &Job, threads: Threads) -> Result<()> {
    let runtime = threads.runtime(job.work)?;
    let context = runtime.block_on(async { Context::new() })?;
    job.run(Rzmq { context, runtime })
}

struct Rzmq {
    context: Context,
    runtime: Runtime,
}

struct Socket(rzmq::Socket);

impl Rzmq {
    async fn open(&self, kind: SocketType, link: Link<'_>) -> Result<Socket> {
        let socket = self.context.socket(kind)?;
        let limit = link.high_water_mark() as i32;
        let mut settings = vec![
            (options::SNDHWM, limit),
            (options::RCVHWM, limit),
            (options::ADAPTIVE_THROTTLE, 0),
        ];
        if !link.work.pattern.is_timed() {
            settings.extend([(options::SNDBATCH_COUNT, 1024), (options::RCVBATCH_COUNT, 1024)]);
        }
        match kind {
            SocketType::Pub => settings.push((options::XPUB_NODROP, 1)),
            SocketType::Router => settings.push((options::ROUTER_MANDATORY, 1)),
            _ => {}
        }
        for (option, value) in settings {
            socket.set_option(option, value).await?;
        }
        if link.work.security == Security::Curve {
            set_keys(&socket, link.side).await?;
        }
        match link.side {
            Side::Bind => socket.bind(link.endpoint).await.map(|()| link.listening())?,
            Side::Connect => socket.connect(link.endpoint).await?,
        }
        Ok(Socket(socket))
    }

    async fn echo(&self, kind: SocketType, link: Link<'_>) -> Result<()> {
        let Socket(socket) = self.open(kind, link).await?;
        loop {
            socket.send_multipart(socket.recv_multipart().await?).await?;
        }
    }
}

async fn set_keys(socket: &rzmq::Socket, side: Side) -> Result<()> {
    let keys = match side {
        Side::Bind => {
            socket.set_option(options::CURVE_SERVER, 1).await?;
            SERVER_KEYS
        }
        Side::Connect => {
            socket.set_option(options::CURVE_SERVER_KEY, &SERVER_KEYS.public).await?;
            CLIENT_KEYS
        }
    };
    Ok(socket.set_option(options::CURVE_SECRET_KEY, &keys.secret).await?)
}

impl Library for Rzmq {
    driven_by_tokio!();

    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        self.open(SocketType::Push, link).await
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        self.open(SocketType::Pull, link).await
    }

    async fn publisher(&self, link: Link<'_>, _: usize) -> Result<impl Sender> {
        self.open(SocketType::Pub, link).await
    }

    async fn subscriber(&self, link: Link<'_>, prefixes: &[&[u8]]) -> Result<impl Receiver> {
        let sub = self.open(SocketType::Sub, link).await?;
        for &prefix in prefixes {
            sub.0.set_option(options::SUBSCRIBE, prefix).await?;
        }
        Ok(sub)
    }

    async fn dealer(&self, link: Link<'_>) -> Result<impl Sender + Receiver> {
        self.open(SocketType::Dealer, link).await
    }

    async fn router(&self, link: Link<'_>) -> Result<()> {
        self.echo(SocketType::Router, link).await
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        self.open(SocketType::Req, link).await
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        self.echo(SocketType::Rep, link).await
    }

    /// rzmq has no proxy of its own.
    async fn proxy(&self, front: Link<'_>, back: Link<'_>) -> Result<()> {
        let Socket(front) = self.open(SocketType::Pull, front).await?;
        let Socket(back) = self.open(SocketType::Push, back).await?;
        loop {
            back.send(front.recv().await?).await?;
        }
    }
}

impl Sender for Socket {
    async fn send(&mut self, body: &'static [u8]) -> Result<()> {
        Ok(self.0.send(Msg::from_static(body)).await?)
    }

    async fn send_topic(&mut self, topic: &'static [u8], body: &'static [u8]) -> Result<()> {
        let mut topic = Msg::from_static(topic);
        topic.set_flags(MsgFlags::MORE);
        Ok(self.0.send_multipart(vec![topic, Msg::from_static(body)]).await?)
    }
}

impl Receiver for Socket {
    async fn recv(&mut self) -> Result<Digest> {
        let mut digest = Digest::default();
        loop {
            let frame = self.0.recv().await?;
            digest = digest.and(frame.data().unwrap_or_default());
            if !frame.is_more() {
                return Ok(digest);
            }
        }
    }
}
