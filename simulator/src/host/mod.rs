//! One of our sockets in a process of its own: a driver on the simulated network.

mod application;
mod audit;

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, LazyLock, Mutex},
};

use zmtp_core::{
    Time,
    mechanism::Credentials,
    socket::{
        Action, BufferClass, BufferPool, Event, ListenerId, Origin, PeerId, Settings, Socket,
        Stats, Transfer,
    },
};

pub use self::application::{Received, Writing};
use self::{application::Application, audit::Audit};
use crate::network::{Fd, Network, Port};

/// No call on a socket leads to more actions than this, unless it is stuck in a loop.
const MOST_ACTIONS: usize = 1_000_000;

pub struct Host {
    socket: Socket,
    streams: BTreeMap<PeerId, Fd>,
    listeners: BTreeMap<ListenerId, Port>,
    to_resume: Vec<PeerId>,
    events: Vec<(Time, Event)>,
    application: Application,
    audit: Audit,
}

/// Spares the simulation the zeroing of a buffer for each read.
#[derive(Default)]
struct Pool(Mutex<[Vec<Vec<u8>>; 2]>);

impl BufferPool for Pool {
    fn take(&self, class: BufferClass) -> Option<Vec<u8>> {
        self.0.lock().unwrap()[class as usize].pop()
    }

    fn give_back(&self, class: BufferClass, buffer: Vec<u8>) {
        let spares = &mut self.0.lock().unwrap()[class as usize];
        if spares.len() < 8 && (class == BufferClass::Chunk || buffer.len() <= 256 << 10) {
            spares.push(buffer);
        }
    }
}

impl Host {
    pub(crate) fn new(settings: Settings, seed: u64) -> Self {
        static POOL: LazyLock<Arc<Pool>> = LazyLock::new(Arc::default);
        Self {
            audit: Audit::new(&settings),
            socket: Socket::new(settings, seed).with_pool(POOL.clone()),
            streams: BTreeMap::new(),
            listeners: BTreeMap::new(),
            to_resume: Vec::new(),
            events: Vec::new(),
            application: Application::default(),
        }
    }

    pub fn socket(&self) -> &Socket {
        &self.socket
    }

    pub fn socket_mut(&mut self) -> &mut Socket {
        &mut self.socket
    }

    /// With what is on loan to the application not counted as received.
    pub fn stats(&self) -> Stats {
        let mut stats = self.socket.stats();
        stats.received -= self.application.unread() as u64;
        stats
    }

    /// All so far, each with its time.
    pub fn events(&self) -> &[(Time, Event)] {
        &self.events
    }

    /// Whether the kernel would take no more on any of its streams.
    pub(crate) fn is_blocked_everywhere(&self, network: &Network) -> bool {
        self.streams
            .keys()
            .all(|&id| !self.socket.is_writable(id) || network.is_blocked(self.streams[&id]))
    }

    pub(crate) fn stream_count(&self) -> usize {
        self.streams.len()
    }

    pub(crate) fn bind(&mut self, port: Port, network: &mut Network) {
        if network.listen(port) {
            self.listeners.insert(self.socket.add_listener(port.endpoint(), port.endpoint()), port);
        }
    }

    /// Ends the process without a word to the socket.
    pub(crate) fn kill(&mut self, network: &mut Network) {
        mem::take(&mut self.streams).into_values().for_each(|fd| network.close(fd));
        mem::take(&mut self.listeners).into_values().for_each(|port| network.stop_listening(port));
    }

    /// One turn of an event loop. Returns whether there was anything to do.
    pub(crate) fn turn(&mut self, network: &mut Network, now: Time) -> bool {
        let mut was_busy = self.carry_out(network, now);
        for id in mem::take(&mut self.to_resume) {
            self.socket.handle_resume(id);
        }
        for (&id, &fd) in &self.streams {
            let readiness = network.take_readiness(fd);
            if readiness.hangup {
                self.socket.handle_hangup(id);
            } else if readiness.readable {
                self.socket.handle_readable(id);
            }
            if readiness.writable {
                self.socket.handle_writable(id);
            }
        }
        for (id, port) in self.listeners.clone() {
            while self.socket.can_accept(now)
                && let Some(fd) = network.accept(port)
            {
                self.add_stream(fd, Origin::Accepted(id), network, now);
            }
        }
        if self.socket.poll_timeout().is_some_and(|at| at <= now) {
            self.application.report_receptions(&mut self.socket);
            self.socket.handle_timeout(now);
        }
        was_busy |= self.carry_out(network, now);
        was_busy || self.socket.poll_timeout().is_some_and(|at| at <= now)
    }

    /// Does what the socket asks, and checks it. Returns whether it asked for anything.
    pub(crate) fn carry_out(&mut self, network: &mut Network, now: Time) -> bool {
        let was_busy = !self.socket.is_idle();
        for actions in 0.. {
            assert!(actions < MOST_ACTIONS, "the socket never rests");
            let Some(action) = self.socket.poll_action(now) else { break };
            self.perform(action, network, now);
        }
        while let Some(event) = self.socket.poll_event() {
            self.events.push((now, event));
        }
        was_busy
    }

    /// Checks the socket's counts against what the application and the streams have seen.
    pub(crate) fn check(&self) {
        self.audit.check(&self.socket, self.stats(), self.application.totals());
    }

    fn perform(&mut self, action: Action, network: &mut Network, now: Time) {
        match action {
            Action::Read(id) => self.socket.handle_read(id, now, |buffer| {
                let fd = self.streams[&id];
                match network.read(fd, buffer).inspect(|&len| self.audit.read(id, &buffer[..len])) {
                    Ok(len) if len < buffer.len() && !network.has_input(fd) => {
                        Transfer::Drained(len)
                    }
                    result => result.into(),
                }
            }),
            Action::Write(id) => self.socket.handle_write(id, now, |bytes| {
                network
                    .write(self.streams[&id], bytes)
                    .inspect(|&len| self.audit.wrote(id, &bytes[..len]))
                    .into()
            }),
            Action::Resume(id) => self.to_resume.push(id),
            Action::Measure(id) => {
                let bytes = network.send_queue(self.streams[&id]);
                if bytes > 0 {
                    self.report_failure(id, network.take_error(self.streams[&id]));
                }
                self.socket.handle_send_queue(id, bytes, now);
            }
            Action::ShutDown(id) => {
                self.report_failure(id, network.shut_down(self.streams[&id]).map(|()| 0))
            }
            Action::Close(id) => {
                let fd = self.streams.remove(&id).expect("a stream is closed once");
                self.audit.closed(id, self.socket.stats(), network);
                network.close(fd);
            }
            Action::Authenticate(id, credentials) => {
                let user = match credentials {
                    Credentials::Plain(login) => login.user().escape_ascii().to_string(),
                    other => format!("{other:?}"),
                };
                self.socket.handle_verdict(id, Some(user), now);
            }
            Action::Dial(id, endpoint) => {
                match network.connect(Port(endpoint.port().expect("it is TCP's"))) {
                    Ok(fd) => self.add_stream(fd, Origin::Dialed(id), network, now),
                    Err(error) => self.socket.handle_dial_failure(id, error.into(), now),
                }
            }
            Action::StopDialing(_) => {}
            Action::StopListening(id) => {
                network.stop_listening(self.listeners.remove(&id).expect("it listens"))
            }
        }
    }

    fn report_failure(&mut self, id: PeerId, result: std::io::Result<usize>) {
        if let Transfer::Failed(reason) = result.into() {
            self.socket.handle_write_error(id, reason);
        }
    }

    fn add_stream(&mut self, fd: Fd, origin: Origin, network: &mut Network, now: Time) {
        match self.socket.add_peer(origin, network.medium(), None, now, |bytes| bytes.fill(7)) {
            Some(id) => {
                self.streams.insert(id, fd);
                self.audit.opened(id, fd);
            }
            None => network.close(fd),
        }
    }
}
