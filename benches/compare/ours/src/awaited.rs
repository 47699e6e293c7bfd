//! The async sockets, on a tokio runtime with one thread.

use std::time::Duration;

use anyhow::Result;
use harness::{Digest, Library, Link, Receiver, Requester, Sender};
use tokio::runtime::{Builder, Runtime};
use zmtp_mio::kind::Kind;
use zmtp_mio::{AsyncSocket, Context, Pull, Push, Rep, Req};

use crate::{attach, options};

pub struct Awaited {
    context: Context,
    runtime: Runtime,
}

struct Socket<T: Kind>(AsyncSocket<T>);

impl Awaited {
    pub fn new(context: Context) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { context, runtime })
    }

    fn open<T: Kind>(&self, link: Link<'_>) -> Result<Socket<T>> {
        attach(self.context.async_socket_with(options(link))?, link).map(Socket)
    }
}

impl Library for Awaited {
    fn block_on<F: Future>(&self, role: F) -> F::Output {
        self.runtime.block_on(role)
    }

    async fn sleep(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        self.open::<Push>(link)
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        self.open::<Pull>(link)
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        self.open::<Req>(link)
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        let Socket(mut rep) = self.open::<Rep>(link)?;
        loop {
            let (request, responder) = rep.recv_ref().await?;
            responder.send(&request[0]).await?;
        }
    }
}

impl Sender for Socket<Push> {
    async fn send(&mut self, body: &'static [u8]) -> Result<()> {
        Ok(self.0.send(body).await?)
    }
}

impl Receiver for Socket<Pull> {
    async fn recv(&mut self) -> Result<Digest> {
        Ok(Digest::of_frames(self.0.recv_ref().await?))
    }
}

impl Requester for Socket<Req> {
    async fn request(&mut self, body: &'static [u8]) -> Result<Digest> {
        Ok(Digest::of_frames(self.0.request(body).await?.iter()))
    }
}
