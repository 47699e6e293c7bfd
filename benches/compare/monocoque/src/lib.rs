//! monocoque. Its PUB always drops for a full subscriber, so it has no place in those rows.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use harness::{
    CLIENT_KEYS, Digest, Job, Library, Link, Pattern, Receiver, Requester, SERVER_KEYS, Security,
    Sender, Side, Transport, unsupported,
};
use monocoque::rt::{self, LocalRuntime, TcpListener, TcpStream, UnixListener, UnixStream};
use monocoque::zmq::{
    DealerSocket, PullFanIn, PullSocket, PushSocket, RepSocket, ReqSocket, RouterSocket,
};
use monocoque::{Bytes, SocketOptions};

pub fn run(job: &Job) -> Result<()> {
    match (job.work.transport, job.work.pattern) {
        (Transport::Tcp, Pattern::FanIn(senders)) => job.run(FanIn(senders)),
        (Transport::Tcp, _) => job.run(Tcp),
        (Transport::Ipc, _) => job.run(Ipc),
        (Transport::Inproc, _) => unsupported(),
    }
}

fn options(link: Link<'_>) -> SocketOptions {
    let lone =
        matches!(link.work.pattern, Pattern::RoundTrip { .. } | Pattern::Delay { burst: 1, .. });
    let mut options = SocketOptions::default().with_send_hwm(link.high_water_mark());
    if !lone {
        options = options
            .with_buffer_sizes(1 << 16, 1 << 16)
            .with_write_coalescing(true)
            .with_write_coalesce_threshold(60_000);
    }
    match (link.work.security, link.side) {
        (Security::Null, _) => options,
        (Security::Curve, Side::Bind) => options
            .with_curve_server(true)
            .with_curve_keypair(SERVER_KEYS.public, SERVER_KEYS.secret),
        (Security::Curve, Side::Connect) => options
            .with_curve_serverkey(SERVER_KEYS.public)
            .with_curve_keypair(CLIENT_KEYS.public, CLIENT_KEYS.secret),
    }
}

async fn listen(link: Link<'_>) -> Result<TcpListener> {
    let listener = TcpListener::bind(link.address()).await?;
    link.listening();
    Ok(listener)
}

async fn stream(link: Link<'_>) -> Result<TcpStream> {
    Ok(match link.side {
        Side::Bind => listen(link).await?.accept().await?.0,
        Side::Connect => TcpStream::connect(link.address()).await?,
    })
}

/// A socket, and the frames of the last message so that receiving allocates nothing.
struct Socket<S>(S, Vec<Bytes>);

macro_rules! open {
    ($kind:ident, $link:expr) => {
        $kind::from_tcp_with_options(stream($link).await?, options($link)).await?
    };
}

macro_rules! driven_by_monocoque {
    () => {
        fn block_on<F: Future>(&self, role: F) -> F::Output {
            LocalRuntime::new().expect("a runtime").block_on(role)
        }

        async fn sleep(&self, time: Duration) {
            rt::sleep(time).await;
        }
    };
}

struct Tcp;

impl Library for Tcp {
    driven_by_monocoque!();

    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        Ok(Socket(open!(PushSocket, link), Vec::new()))
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        Ok(Socket(open!(PullSocket, link), Vec::new()))
    }

    async fn dealer(&self, link: Link<'_>) -> Result<impl Sender + Receiver> {
        Ok(Socket(open!(DealerSocket, link), Vec::new()))
    }

    async fn router(&self, link: Link<'_>) -> Result<()> {
        let (mut router, mut frames) = (open!(RouterSocket, link), Vec::new());
        while router.recv_into(&mut frames).await? {
            router.send_buffered(frames.split_off(0))?;
            while router.try_recv_into(&mut frames)? {
                router.send_buffered(frames.split_off(0))?;
            }
            router.flush().await?;
        }
        Ok(())
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        Ok(Socket(open!(ReqSocket, link), Vec::new()))
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        let mut rep = open!(RepSocket, link);
        while let Some(request) = rep.recv().await? {
            rep.send(request).await?;
        }
        Ok(())
    }

    /// Written out so that it can batch, and flush when the input runs dry.
    async fn proxy(&self, front: Link<'_>, back: Link<'_>) -> Result<()> {
        let (mut front, mut back) = (open!(PullSocket, front), open!(PushSocket, back));
        let mut frames = Vec::new();
        while front.recv_into(&mut frames).await? {
            while let Some(body) = frames.pop() {
                back.send_one(body).await?;
                front.try_recv_into(&mut frames)?;
            }
            back.flush().await?;
        }
        Ok(())
    }
}

struct Ipc;

impl Library for Ipc {
    driven_by_monocoque!();

    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        let stream = UnixStream::connect(link.address()).await?;
        let push = PushSocket::from_unix_stream_with_options(stream, options(link)).await?;
        Ok(Socket(push, Vec::new()))
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        let listener = UnixListener::bind(link.address()).await?;
        link.listening();
        let (stream, _) = listener.accept().await?;
        let pull = PullSocket::from_unix_stream_with_options(stream, options(link)).await?;
        Ok(Socket(pull, Vec::new()))
    }
}

struct FanIn(usize);

impl Library for FanIn {
    driven_by_monocoque!();

    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        Tcp.push(link).await
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        let pull = PullFanIn::accept_workers(&listen(link).await?, self.0, options(link)).await?;
        Ok(Socket(pull, Vec::new()))
    }
}

macro_rules! senders {
    ($($socket:ty),*) => {$(
        impl Sender for Socket<$socket> {
            async fn send(&mut self, body: &'static [u8]) -> Result<()> {
                Ok(self.0.send_one(Bytes::from_static(body)).await?)
            }

            async fn flush(&mut self) -> Result<()> {
                Ok(self.0.flush().await?)
            }
        }
    )*};
}
senders!(PushSocket<TcpStream>, PushSocket<UnixStream>);

macro_rules! receivers {
    ($($socket:ty),*) => {$(
        impl Receiver for Socket<$socket> {
            async fn recv(&mut self) -> Result<Digest> {
                let Self(socket, frames) = self;
                ensure!(socket.try_recv_into(frames)? || socket.recv_into(frames).await?, "closed");
                Ok(Digest::of_frames(frames))
            }
        }
    )*};
}
receivers!(PullSocket<TcpStream>, PullSocket<UnixStream>, DealerSocket);

impl Sender for Socket<DealerSocket> {
    async fn send(&mut self, body: &'static [u8]) -> Result<()> {
        Ok(self.0.send_buffered(vec![Bytes::from_static(body)])?)
    }

    async fn flush(&mut self) -> Result<()> {
        Ok(self.0.flush().await?)
    }
}

impl Receiver for Socket<PullFanIn> {
    async fn recv(&mut self) -> Result<Digest> {
        Ok(Digest::of_frames(self.0.recv().await?.context("closed")?))
    }
}

impl Requester for Socket<ReqSocket> {
    async fn request(&mut self, body: &'static [u8]) -> Result<Digest> {
        self.0.send_one(Bytes::from_static(body)).await?;
        ensure!(self.0.recv_into(&mut self.1).await?, "closed");
        Ok(Digest::of_frames(&self.1))
    }
}
