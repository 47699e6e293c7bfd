use std::{io, sync::Arc};

use super::pool::Pool;
use crate::{reactor::Reactor, sync::Barrier, tally::Tally, transport::inproc::Hub};

/// What the sockets of one context share.
pub(crate) struct Services {
    pub(crate) reactor: Arc<Reactor>,
    /// The sockets that are closing.
    pub(crate) closing: Arc<Tally>,
    /// The threads that are checking credentials.
    pub(super) authenticating: Arc<Tally>,
    /// The sockets that are streaming.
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
