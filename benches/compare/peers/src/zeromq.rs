//! The `zeromq` crate.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use harness::{
    Digest, Job, Library, Link, Pattern, Receiver, Requester, Security, Sender, Side, Transport,
    unsupported,
};
use tokio::runtime::Runtime;
use zeromq::{SocketOptions, SocketRecv, SocketSend, ZmqMessage};

use crate::runtime::{Threads, driven_by_tokio};

pub fn run(job: &Job) -> Result<()> {
    if job.work.security == Security::Curve || job.work.transport == Transport::Inproc {
        return unsupported();
    }
    // One thread is quicker wherever it can be used.
    let threads = match job.work.pattern {
        Pattern::Delay { .. } => Threads::Workers,
        _ => Threads::One,
    };
    let runtime = threads.runtime(job.work)?;
    job.run(Zeromq { runtime })
}

struct Zeromq {
    runtime: Runtime,
}

struct Socket<S>(S);

async fn open<S: zeromq::Socket>(link: Link<'_>) -> Result<S> {
    let mut options = SocketOptions::default();
    if link.work.sizes.median() > 4096 {
        options.read_buffer(1 << 16, 1 << 18, 2);
    }
    let mut socket = S::with_options(options);
    match link.side {
        Side::Bind => socket.bind(link.endpoint).await.map(|_| link.listening())?,
        Side::Connect => socket.connect(link.endpoint).await?,
    }
    Ok(socket)
}

async fn echo(mut socket: impl SocketRecv + SocketSend) -> Result<()> {
    loop {
        let message = socket.recv().await?;
        socket.send(message).await?;
    }
}

impl Library for Zeromq {
    driven_by_tokio!();

    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        let mut socket = open::<zeromq::PushSocket>(link).await?;
        // With no peer yet, its `send` fails instead of waiting. Receivers skip such probes.
        while link.side == Side::Bind && socket.send("probe".into()).await.is_err() {
            self.sleep(Duration::from_millis(1)).await;
        }
        Ok(Socket(socket))
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        open::<zeromq::PullSocket>(link).await.map(Socket)
    }

    /// Its PUB always drops for a full subscriber. Its XPUB waits.
    async fn publisher(&self, link: Link<'_>, subscriptions: usize) -> Result<impl Sender> {
        let mut socket = open::<zeromq::XPubSocket>(link).await?;
        for _ in 0..subscriptions {
            socket.recv().await?;
        }
        Ok(Socket(socket))
    }

    async fn subscriber(&self, link: Link<'_>, prefixes: &[&[u8]]) -> Result<impl Receiver> {
        let mut socket = open::<zeromq::SubSocket>(link).await?;
        for prefix in prefixes {
            socket.subscribe(str::from_utf8(prefix)?).await?;
        }
        Ok(Socket(socket))
    }

    async fn dealer(&self, link: Link<'_>) -> Result<impl Sender + Receiver> {
        open::<zeromq::DealerSocket>(link).await.map(Socket)
    }

    async fn router(&self, link: Link<'_>) -> Result<()> {
        echo(open::<zeromq::RouterSocket>(link).await?).await
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        open::<zeromq::ReqSocket>(link).await.map(Socket)
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        echo(open::<zeromq::RepSocket>(link).await?).await
    }

    /// Its own `proxy` takes only sockets that both send and receive.
    async fn proxy(&self, front: Link<'_>, back: Link<'_>) -> Result<()> {
        let mut front = open::<zeromq::PullSocket>(front).await?;
        let mut back = open::<zeromq::PushSocket>(back).await?;
        loop {
            back.send(front.recv().await?).await?;
        }
    }
}

impl<S: SocketSend> Sender for Socket<S> {
    async fn send(&mut self, body: &'static [u8]) -> Result<()> {
        Ok(self.0.send(Bytes::from_static(body).into()).await?)
    }

    async fn send_topic(&mut self, topic: &'static [u8], body: &'static [u8]) -> Result<()> {
        let mut message = ZmqMessage::from(Bytes::from_static(topic));
        message.push_back(Bytes::from_static(body));
        Ok(self.0.send(message).await?)
    }
}

impl<S: SocketRecv> Receiver for Socket<S> {
    async fn recv(&mut self) -> Result<Digest> {
        Ok(Digest::of_frames(self.0.recv().await?.iter()))
    }
}
