//! Work that may block, each piece on a thread of its own.
//!
//! A job leaves its result for the reactor. If each took the socket's lock, a crowd of them would
//! queue for it, with the application at the back.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, mpsc},
    thread,
};

use zmtp_core::socket::{DialerId, PeerId};

use crate::{
    Admit, Client, Reason,
    reactor::{Notifier, Signal},
    tally::{Job, Tally},
    transport::tcp,
};

/// The most threads of one context that may be checking credentials.
const MAX_AUTHENTICATING: usize = 1024;

pub(super) enum Finished {
    Resolved(DialerId, io::Result<Vec<SocketAddr>>),
    Judged { peer: PeerId, user_id: Option<String>, _job: Job },
}

pub(super) struct Jobs {
    results: (mpsc::Sender<Finished>, mpsc::Receiver<Finished>),
    notifier: Notifier,
}

impl Jobs {
    pub(super) fn new(notifier: Notifier) -> Self {
        Self { results: mpsc::channel(), notifier }
    }

    pub(super) fn resolve(&self, id: DialerId, name: Box<str>, port: u16) -> io::Result<()> {
        self.start("zmtp-resolve", move || Finished::Resolved(id, tcp::resolve(&name, port)))
    }

    pub(super) fn judge(
        &self,
        peer: PeerId,
        client: Client,
        admit: Admit,
        running: &Arc<Tally>,
    ) -> Result<(), Reason> {
        if running.count() >= MAX_AUTHENTICATING {
            return Err(Reason::TooManyHandshakes);
        }
        let _job = running.start();
        Ok(self.start("zmtp-admit", move || Finished::Judged {
            peer,
            user_id: admit.decide(&client),
            _job,
        })?)
    }

    pub(super) fn next_finished(&self) -> Option<Finished> {
        self.results.1.try_recv().ok()
    }

    fn start(&self, name: &str, job: impl FnOnce() -> Finished + Send + 'static) -> io::Result<()> {
        let (results, notifier) = (self.results.0.clone(), self.notifier.clone());
        let run = move || {
            if results.send(job()).is_ok() {
                notifier.post(Signal::Resume);
            }
        };
        thread::Builder::new().name(name.into()).spawn(run).map(drop)
    }
}
