//! The blocking sockets.

use std::future::ready;

use anyhow::Result;
use harness::{Digest, Library, Link, Receiver, Requester, Sender};
use zmtp_mio::kind::{Kind, Receives, Sends};
use zmtp_mio::{Context, Dealer, Pub, Pull, Push, Rep, Req, Router, Socket, Sub};

use crate::{attach, options};

/// Receives with `recv_ref`.
pub struct Lending(pub Context);

/// Receives with `recv`.
pub struct Owning(pub Context);

struct Lent<T: Kind>(Socket<T>);

struct Owned(Socket<Pull>);

struct Client(Socket<Req>);

fn open<T: Kind>(context: &Context, link: Link<'_>) -> Result<Socket<T>> {
    attach(context.socket_with(options(link))?, link)
}

impl Library for Lending {
    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        open::<Push>(&self.0, link).map(Lent)
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        open::<Pull>(&self.0, link).map(Lent)
    }

    async fn publisher(&self, link: Link<'_>, _: usize) -> Result<impl Sender> {
        open::<Pub>(&self.0, link).map(Lent)
    }

    async fn subscriber(&self, link: Link<'_>, prefixes: &[&[u8]]) -> Result<impl Receiver> {
        let mut sub = open::<Sub>(&self.0, link)?;
        for prefix in prefixes {
            sub.subscribe(prefix)?;
        }
        Ok(Lent(sub))
    }

    async fn dealer(&self, link: Link<'_>) -> Result<impl Sender + Receiver> {
        open::<Dealer>(&self.0, link).map(Lent)
    }

    async fn router(&self, link: Link<'_>) -> Result<()> {
        let (mut replies, mut requests) = open::<Router>(&self.0, link)?.split();
        loop {
            let (peer, request) = requests.recv_ref()?;
            replies.send_to(peer, &request[0])?;
        }
    }

    async fn req(&self, link: Link<'_>) -> Result<impl Requester> {
        open(&self.0, link).map(Client)
    }

    async fn rep(&self, link: Link<'_>) -> Result<()> {
        let mut rep = open::<Rep>(&self.0, link)?;
        loop {
            let (request, responder) = rep.recv_ref()?;
            responder.send(&request[0])?;
        }
    }

    async fn proxy(&self, front: Link<'_>, back: Link<'_>) -> Result<()> {
        let (mut front, mut back) = (open::<Pull>(&self.0, front)?, open::<Push>(&self.0, back)?);
        Ok(zmtp_mio::proxy(&mut front, &mut back, None)?)
    }
}

impl Library for Owning {
    async fn push(&self, link: Link<'_>) -> Result<impl Sender> {
        open::<Push>(&self.0, link).map(Lent)
    }

    async fn pull(&self, link: Link<'_>) -> Result<impl Receiver> {
        open(&self.0, link).map(Owned)
    }
}

// The calls of a stream are not `async fn`, so that they sit in the workload's loop as they would in
// an application's.
impl<T: Kind + Sends> Sender for Lent<T> {
    #[inline(always)]
    fn send(&mut self, body: &'static [u8]) -> impl Future<Output = Result<()>> {
        ready(self.0.send(body).map_err(Into::into))
    }

    #[inline(always)]
    fn send_topic(
        &mut self,
        topic: &'static [u8],
        body: &'static [u8],
    ) -> impl Future<Output = Result<()>> {
        ready(self.0.send_multipart([topic, body]).map_err(Into::into))
    }
}

impl<T: Kind + Receives> Receiver for Lent<T> {
    #[inline(always)]
    fn recv(&mut self) -> impl Future<Output = Result<Digest>> {
        ready(self.0.recv_ref().map(Digest::of_frames).map_err(Into::into))
    }
}

impl Receiver for Owned {
    #[inline(always)]
    fn recv(&mut self) -> impl Future<Output = Result<Digest>> {
        ready(self.0.recv().map(|message| Digest::of_frames(message.iter())).map_err(Into::into))
    }
}

impl Requester for Client {
    async fn request(&mut self, body: &'static [u8]) -> Result<Digest> {
        Ok(Digest::of_frames(self.0.request(body)?.iter()))
    }
}
