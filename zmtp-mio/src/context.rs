use std::{
    sync::Arc,
    thread::{self, JoinHandle},
};

use crate::{Options, Result, Socket, driver::Services, kind::Kind, reactor::Reactor};

/// Makes sockets, and owns the one background thread that serves them while the application is
/// elsewhere. Clones share it. `inproc://` endpoints join sockets of the same context.
///
/// When the last clone is dropped, it waits for the sockets that are still closing, so that
/// returning from `main` loses nothing. Sockets may outlive it; the last of them then does that
/// waiting, even if it is async.
#[derive(Clone)]
pub struct Context(Arc<Owner>);

/// The users' share of a [`Runtime`].
struct Owner(Arc<Runtime>);

/// Keeps the background thread running for a context and its sockets.
pub(crate) struct Runtime {
    pub(crate) services: Arc<Services>,
    background: Option<JoinHandle<()>>,
}

impl Context {
    /// Starts the background thread. It makes no wake-ups while there is nothing to do.
    pub fn new() -> Result<Self> {
        let services = Services::new()?;
        let reactor = services.reactor.clone();
        let background = thread::Builder::new()
            .name("zmtp".into())
            .spawn(move || reactor.handover.run_background())?;
        Ok(Self(Arc::new(Owner(Arc::new(Runtime { services, background: Some(background) })))))
    }

    /// A socket with the default options.
    pub fn socket<T: Kind>(&self) -> Result<Socket<T>> {
        self.socket_with(Options::new())
    }

    /// A socket with these options.
    pub fn socket_with<T: Kind>(&self, options: Options) -> Result<Socket<T>> {
        Socket::new(&self.0.0, options)
    }

    /// An async socket with the default options.
    #[cfg(feature = "async")]
    pub fn async_socket<T: Kind>(&self) -> Result<crate::AsyncSocket<T>> {
        self.async_socket_with(Options::new())
    }

    /// An async socket with these options.
    #[cfg(feature = "async")]
    pub fn async_socket_with<T: Kind>(&self, options: Options) -> Result<crate::AsyncSocket<T>> {
        Socket::new(&self.0.0, options)
    }
}

opaque_debug!(Context);

impl Drop for Owner {
    fn drop(&mut self) {
        if !Reactor::is_dispatching() {
            self.0.services.closing.wait_for_all();
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let (services, background) = (self.services.clone(), self.background.take());
        let finish = move || {
            services.closing.wait_for_all();
            services.reactor.handover.stop();
            background.map(JoinHandle::join);
        };
        // Waking a task can drop it, with the last socket in it, in the middle of a turn.
        if Reactor::is_dispatching() {
            let _ = thread::Builder::new().spawn(finish);
        } else {
            finish();
        }
    }
}
