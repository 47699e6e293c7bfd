use std::{io, sync::Arc};

use super::buffers::Pool;
use crate::{
    reactor::Reactor,
    sync::{Barrier, Condvar, Mutex, lock, wait},
    transport::inproc::Hub,
};

/// What the sockets of one context share.
pub(crate) struct Services {
    pub(crate) reactor: Arc<Reactor>,
    /// The sockets that are closing.
    pub(crate) closing: Arc<Tally>,
    /// The threads that are checking credentials.
    pub(super) authenticating: Arc<Tally>,
    /// The sockets whose lane is open.
    pub(super) streaming: Arc<Tally>,
    pub(super) barrier: Barrier,
    pub(super) pool: Arc<Pool>,
    pub(super) hub: Arc<Hub>,
}

impl Services {
    pub(crate) fn new() -> io::Result<Arc<Self>> {
        let reactor = Reactor::new()?;
        Ok(Arc::new(Self {
            pool: Pool::new(&reactor),
            reactor,
            closing: Arc::default(),
            authenticating: Arc::default(),
            streaming: Arc::default(),
            barrier: Barrier::best(),
            hub: Arc::default(),
        }))
    }
}

/// Counts the jobs of one kind that are under way.
#[derive(Default)]
pub(crate) struct Tally {
    count: Mutex<usize>,
    finished: Condvar,
}

/// One job in a [`Tally`], until it is dropped.
pub(super) struct Job(Arc<Tally>);

impl Tally {
    pub(super) fn start(self: &Arc<Self>) -> Job {
        *lock(&self.count) += 1;
        Job(self.clone())
    }

    pub(super) fn count(&self) -> usize {
        *lock(&self.count)
    }

    pub(crate) fn wait_for_all(&self) {
        let mut count = lock(&self.count);
        while *count > 0 {
            count = wait(&self.finished, count, None);
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let mut count = lock(&self.0.count);
        *count -= 1;
        if *count == 0 {
            self.0.finished.notify_all();
        }
    }
}
