//! The blocking sockets.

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

impl<T: Kind + Sends> Sender for Lent<T> {
    async fn send(&mut self, body: &'static [u8]) -> Result<()> {
        Ok(self.0.send(body)?)
    }

    async fn send_topic(&mut self, topic: &'static [u8], body: &'static [u8]) -> Result<()> {
        Ok(self.0.send_multipart([topic, body])?)
    }
}

impl<T: Kind + Receives> Receiver for Lent<T> {
    async fn recv(&mut self) -> Result<Digest> {
        Ok(Digest::of_frames(self.0.recv_ref()?))
    }
}

impl Receiver for Owned {
    async fn recv(&mut self) -> Result<Digest> {
        Ok(Digest::of_frames(self.0.recv()?.iter()))
    }
}

impl Requester for Client {
    async fn request(&mut self, body: &'static [u8]) -> Result<Digest> {
        Ok(Digest::of_frames(self.0.request(body)?.iter()))
    }
}
