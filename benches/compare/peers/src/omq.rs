//! omq, through each of its three socket families.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use harness::{
    CLIENT_KEYS, Calls, Digest, Job, Keys, Library, Link, Receiver, Requester, SERVER_KEYS,
    Security, Sender, Side, Transport, unsupported,
};
use omq_tokio::message::{MAX_INLINE_MESSAGE, MAX_INLINE_PAYLOAD};
use omq_tokio::options::WorkloadProfile;
use omq_tokio::{
    Context, CurveKeypair, CurveSecretKey, Message, Options, Payload, PayloadPool, SocketType,
    blocking, exclusive,
};
use tokio::runtime::Runtime;

use crate::runtime::{Threads, driven_by_tokio};

/// Blocking sockets beside an I/O thread. They spin for `spin` before they sleep.
pub fn blocking(job: &Job, spin: Duration) -> Result<()> {
    let may_spin = job.work.calls == Calls::Any && job.work.pattern.is_timed();
    if job.work.calls == Calls::Async || !(spin.is_zero() || may_spin) {
        return unsupported();
    }
    let runtime = None;
    let context = Context::new();
    let open = move |kind, options: Options| {
        Socket::Blocking(context.blocking_socket(kind, options.recv_spin(spin)))
    };
    job.run(Omq { runtime, open })
}

/// Async sockets whose connections run on the application's thread.
pub fn one_thread(job: &Job) -> Result<()> {
    if job.work.transport == Transport::Inproc {
        return unsupported();
    }
    let runtime = Some(Threads::One.runtime(job.work)?);
    let open = |kind, options| Socket::Async(omq_tokio::Socket::new(kind, options));
    job.run(Omq { runtime, open })
}

/// Async sockets with one peer and no connection task.
pub fn exclusive(job: &Job) -> Result<()> {
    let runtime = Threads::One.runtime(job.work)?;
    job.run(Exclusive { runtime })
}

fn options(link: Link<'_>) -> Result<Options> {
    let pair = |keys: Keys| {
        let secret = CurveSecretKey::from_bytes(keys.secret);
        let public = secret.derive_public();
        CurveKeypair { public, secret }
    };
    let limit = link.high_water_mark() as u32;
    let mut options = Options::default().recv_batching(true);
    (options.send_hwm, options.recv_hwm) = (limit, limit);
    options.xpub_nodrop = true;
    options.router_mandatory = true;
    options.max_pending_handshakes = 1024;
    if link.work.pattern.is_timed() {
        options = options.workload_profile(WorkloadProfile::Latency);
    }
    // As omq's own benchmark does.
    if let size @ 0x20_0000.. = link.work.sizes.largest() {
        options = options.recv_buffer_size(2 * size).send_buffer_size(2 * size);
    }

    // From 32 MiB, malloc maps fresh pages for each message. Below that, it beats the pool.
    if let (size @ 0x200_0000.., Side::Bind) = (link.work.sizes.median(), link.side) {
        options.recv_payload_pool = Some(PayloadPool::new([(size, limit as usize + 4)])?);
    }
    Ok(match (link.work.security, link.side) {
        (Security::Null, _) => options,
        (Security::Curve, Side::Bind) => options.curve_server(pair(SERVER_KEYS)),
        (Security::Curve, Side::Connect) => {
            options.curve_client(pair(CLIENT_KEYS), pair(SERVER_KEYS).public)
        }
    })
}

/// Inline when it fits, and otherwise without a copy.
fn message(body: &'static [u8]) -> Message {
    match body.len() {
        ..=MAX_INLINE_MESSAGE => Message::from_slice(body),
        _ => Message::single(Bytes::from_static(body)),
    }
}

fn digest(message: &Message) -> Digest {
    Digest::of_frames((0..message.len()).filter_map(|frame| message.part_slice(frame)))
}

struct Omq<F> {
    /// Blocking sockets need none.
    runtime: Option<Runtime>,
    open: F,
}

enum Socket {
    Blocking(blocking::Socket),
    Async(omq_tokio::Socket),
}

/// Makes the same call on either family.
macro_rules! call {
    ($socket:expr, $method:ident($($argument:expr),*)) => {
        match &$socket {
            Socket::Blocking(socket) => socket.$method($($argument),*),
            Socket::Async(socket) => socket.$method($($argument),*).await,
        }
    };
}

/// A socket and the rest of the batch that it last received.
struct Batched {
    socket: Socket,
    batch: Vec<Message>,
    next: usize,
}

const BATCH: usize = 256;

impl<F: Fn(SocketType, Options) -> Socket> Omq<F> {
    async fn open(&self, kind: SocketType, link: Link<'_>) -> Result<Batched> {
        let socket = (self.open)(kind, options(link)?);
        match link.side {
            Side::Bind => call!(socket, bind(link.endpoint)).map(|_| link.listening())?,
            Side::Connect => call!(socket, connect(link.endpoint))?,
        }
        let batch = Vec::new();
        Ok(Batched { socket, batch, next: 0 })
    }
}

/// Receives in batches and sends each message on.
async fn forward(from: &Socket, to: &Socket) -> Result<()> {
    let mut batch = Vec::new();
    loop {
        call!(from, recv_many_into(BATCH, &mut batch))?;
        for message in batch.drain(..) {
            call!(to, send(message))?;
        }
    }
}

impl<F: Fn(SocketType, Options) -> Socket + Sync> Library for Omq<F> {
    fn block_on<R: Future>(&self, role: R) -> R::Output {
        match &self.runtime {
            Some(runtime) => runtime.block_on(role),
            None => harness::without_runtime(role),
        }
    }

    async fn sleep(&self, time: Duration) {
        match self.runtime {
            Some(_) => tokio::time::sleep(time).await,
            None => std::thread::sleep(time),
        }
    }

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
        for prefix in prefixes {
            call!(sub.socket, subscribe(prefix.to_vec()))?;
        }
        Ok(sub)
    }

    async fn dealer(&self, link: Link<'_>) -> Result<impl Sender + Receiver> {
        self.open(SocketType::Dealer, link).await
    }

    async fn router(&self, link: Link<'_>) -> Result<()> {
        let router = self.open(SocketType::Router, link).await?.socket;
        forward(&router, &router).await
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        Ok(self.open(SocketType::Req, link).await?.socket)
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        let rep = self.open(SocketType::Rep, link).await?.socket;
        loop {
            let request = call!(rep, recv())?;
            call!(rep, send(request))?;
        }
    }

    async fn proxy(&self, front: Link<'_>, back: Link<'_>) -> Result<()> {
        let front = self.open(SocketType::Pull, front).await?.socket;
        forward(&front, &self.open(SocketType::Push, back).await?.socket).await
    }
}

impl Sender for Batched {
    async fn send(&mut self, body: &'static [u8]) -> Result<()> {
        Ok(call!(self.socket, send(message(body)))?)
    }

    async fn send_topic(&mut self, topic: &'static [u8], body: &'static [u8]) -> Result<()> {
        let parts = [topic, body].map(|part| match part.len() {
            ..=MAX_INLINE_PAYLOAD => Payload::from_slice(part),
            _ => Payload::from_static(part),
        });

        Ok(call!(self.socket, send(Message::multipart_payloads(parts)))?)
    }
}

impl Receiver for Batched {
    async fn recv(&mut self) -> Result<Digest> {
        while self.next == self.batch.len() {
            self.batch.clear();
            self.next = 0;
            call!(self.socket, recv_many_into(BATCH, &mut self.batch))?;
        }
        self.next += 1;
        Ok(digest(&self.batch[self.next - 1]))
    }
}

impl Requester for Socket {
    async fn request(&mut self, body: &'static [u8]) -> Result<Digest> {
        call!(*self, send(message(body)))?;
        Ok(digest(&call!(*self, recv())?))
    }
}

struct Exclusive {
    runtime: Runtime,
}

struct ExclusiveReq(exclusive::Socket);

impl Library for Exclusive {
    driven_by_tokio!();

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        let req = exclusive::Socket::connect(SocketType::Req, link.endpoint, Default::default());
        Ok(ExclusiveReq(req.await?))
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        let rep = exclusive::Socket::bind(SocketType::Rep, link.endpoint, Default::default());
        let (mut rep, _) = rep.await?;
        link.listening();
        loop {
            let request = rep.recv().await?;
            rep.send(&request).await?;
        }
    }
}

impl Requester for ExclusiveReq {
    async fn request(&mut self, body: &'static [u8]) -> Result<Digest> {
        self.0.send(&message(body)).await?;
        Ok(digest(&self.0.recv().await?))
    }
}
