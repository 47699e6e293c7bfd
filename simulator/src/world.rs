//! Processes, a network and a clock. Time passes only when a test says so.

use std::time::Duration;

use zmtp_core::{
    Config, Message, Messages, SocketType, Time, Timestamp,
    pattern::Subscription,
    socket::{IfFull, Settings, Target},
    wire::frame,
};

use crate::{
    Foreign, Host, Pings, Received, Writing,
    network::{Buffers, Network, Port},
};

/// Names a process, each of which has one socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(usize);

pub struct World {
    now: Time,
    network: Network,
    processes: Vec<Process>,
    proxies: Vec<[Id; 2]>,
}

struct Process {
    program: Program,
    /// `None` once it has been killed.
    runs_from: Option<Time>,
}

enum Program {
    Ours(Box<Host>),
    Foreign(Box<Foreign>),
}

impl Default for World {
    fn default() -> Self {
        Self::new(Buffers::default())
    }
}

impl World {
    pub fn new(buffers: Buffers) -> Self {
        Self {
            now: Time::default(),
            network: Network::new(buffers),
            processes: Vec::new(),
            proxies: Vec::new(),
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn later(&self, by: Duration) -> Time {
        self.now.after(by).expect("the clock gets there")
    }

    pub fn network(&mut self) -> &mut Network {
        &mut self.network
    }

    pub fn add(&mut self, settings: Settings) -> Id {
        self.start(Program::Ours(Host::new(settings, self.processes.len() as u64).into()))
    }

    pub fn add_foreign(&mut self, config: Config, pings: Option<Pings>) -> Id {
        self.start(Program::Foreign(Foreign::new(config, pings).into()))
    }

    /// Forwards between two of our sockets from now on, as `zmtp_mio::proxy` does.
    pub fn add_proxy(&mut self, sockets: [Id; 2]) {
        self.proxies.push(sockets);
    }

    pub fn ours(&self, id: Id) -> Option<&Host> {
        let Program::Ours(host) = &self.processes[id.0].program else { return None };
        Some(host)
    }

    #[track_caller]
    pub fn host(&self, id: Id) -> &Host {
        self.ours(id).expect("it is one of ours")
    }

    pub fn foreign(&self, id: Id) -> Option<&Foreign> {
        let Program::Foreign(foreign) = &self.processes[id.0].program else { return None };
        Some(foreign)
    }

    /// Whether its application can make a call now.
    pub fn is_active(&self, id: Id) -> bool {
        self.is_running(id) && self.ours(id).is_none_or(|host| host.socket().is_open())
    }

    /// Makes a call on one of our sockets, and carries out what follows. Nothing is delivered yet.
    pub fn call<T>(&mut self, id: Id, call: impl FnOnce(&mut Host, Time) -> T) -> Option<T> {
        self.call_with_network(id, |host, _, now| call(host, now))
    }

    pub fn bind(&mut self, id: Id, port: Port) {
        match &mut self.processes[id.0].program {
            Program::Ours(host) => host.bind(port, &mut self.network),
            Program::Foreign(foreign) => foreign.bind(port, &mut self.network),
        }
    }

    pub fn connect(&mut self, id: Id, port: Port) {
        self.call(id, |host, _| host.socket_mut().connect(port.endpoint()).unwrap());
        self.foreign_mut(id).into_iter().for_each(|foreign| foreign.connect(port));
    }

    /// Unbinds or disconnects, and returns whether there was such an endpoint.
    pub fn detach(&mut self, id: Id, port: Port) -> bool {
        let detach = |host: &mut Host, now| {
            host.socket_mut().unbind(&port.endpoint(), now)
                || host.socket_mut().disconnect(&port.endpoint(), now)
        };
        self.call(id, detach) == Some(true)
    }

    pub fn subscribe(&mut self, id: Id, change: Subscription<'_>) {
        self.call(id, |host, now| {
            host.put_back(now);
            host.socket_mut().subscribe(change);
        });
    }

    pub fn has_room(&mut self, id: Id, target: Target) -> bool {
        let ours = self.call(id, |host, _| host.socket().has_room(target));
        ours.or(self.foreign(id).map(Foreign::has_room)) == Some(true)
    }

    /// Sends a message if there is room, and returns whether there was.
    pub fn send(&mut self, id: Id, target: Target, frames: &[&[u8]]) -> bool {
        let mut encoded = Vec::new();
        frame::put_message(&mut encoded, frames);
        self.send_encoded(id, target, encoded, Writing::Queued)
    }

    /// The same for any number of messages in one batch.
    pub fn send_encoded(&mut self, id: Id, target: Target, encoded: Vec<u8>, how: Writing) -> bool {
        if !self.has_room(id, target) {
            return false;
        }
        let (count, now) = (Messages::new(&encoded).count(), self.now);
        match &mut self.processes[id.0].program {
            Program::Ours(host) => {
                host.send(target, (encoded.into(), count), how, &mut self.network, now)
            }
            Program::Foreign(foreign) => {
                Messages::new(&encoded).for_each(|message| foreign.send(message.into()))
            }
        }
        true
    }

    /// Has a REQ abandon its last request and make another, if there is room.
    pub fn request(&mut self, id: Id, body: &[u8], how: Writing) -> bool {
        if !self.has_room(id, Target::ByPattern) {
            return false;
        }
        self.call(id, |host, now| {
            host.put_back(now);
            host.socket_mut().prepare_request(now);
        });
        let envelope = self.call(id, |host, now| host.socket_mut().start_request(now).to_vec());
        let mut encoded = envelope.expect("it is one of ours");
        frame::put_message(&mut encoded, [body]);
        let send = |host: &mut Host, network: &mut Network, now| {
            host.send(Target::ByPattern, (encoded.into(), 1), how, network, now);
        };
        let Program::Ours(host) = &mut self.processes[id.0].program else { unreachable!() };
        send(host, &mut self.network, self.now);
        true
    }

    /// Where a server sends its answer, or `None` if a ROUTER no longer knows the client.
    pub fn reply_target(&self, id: Id, request: &Received, if_full: IfFull) -> Option<Target> {
        let Some((connection, peer)) = &request.from else { return Some(Target::ByPattern) };
        let by_name = peer.routing_id().map(|name| self.host(id).socket().find_peer(name.as_ref()));
        Some(Target::Peer(by_name.unwrap_or(Some(*connection))?, if_full))
    }

    pub fn recv(&mut self, id: Id) -> Option<Received> {
        let foreign = self
            .foreign_mut(id)
            .and_then(Foreign::recv)
            .map(|message| Received { message, from: None });
        foreign.or_else(|| self.call_with_network(id, Host::recv)?)
    }

    /// Returns whether the flush is over.
    pub fn flush(&mut self, id: Id) -> bool {
        self.call_with_network(id, Host::flush) == Some(true)
    }

    pub fn close(&mut self, id: Id) {
        self.foreign_mut(id).map(Foreign::close);
        self.call(id, |host, now| {
            host.put_back(now);
            host.socket_mut().close(now);
        });
    }

    pub fn kill(&mut self, id: Id) {
        self.processes[id.0].runs_from = None;
        match &mut self.processes[id.0].program {
            Program::Ours(host) => host.kill(&mut self.network),
            Program::Foreign(foreign) => foreign.kill(&mut self.network),
        }
    }

    /// Stops a whole process for a while. Its kernel goes on.
    pub fn freeze(&mut self, id: Id, duration: Duration) {
        let until = self.later(duration);
        self.processes[id.0].runs_from.iter_mut().for_each(|from| *from = until);
    }

    /// Ends every fault that is still at work.
    pub fn heal(&mut self) {
        self.network.heal();
        (0..self.processes.len()).for_each(|at| self.freeze(Id(at), Duration::ZERO));
    }

    /// Gives a process one turn of its event loop, and returns whether it had anything to do.
    pub fn turn(&mut self, id: Id) -> bool {
        self.is_running(id)
            && match &mut self.processes[id.0].program {
                Program::Ours(host) => host.turn(&mut self.network, self.now),
                Program::Foreign(foreign) => foreign.turn(&mut self.network, self.now),
            }
    }

    /// Lets everything happen that takes no time.
    pub fn settle(&mut self) {
        for rounds in 0.. {
            assert!(rounds < 1_000_000, "the world never comes to rest");
            let mut was_busy = self.network.deliver_all(self.now);
            for at in 0..self.processes.len() {
                was_busy |= self.turn(Id(at));
            }
            for at in 0..self.proxies.len() {
                let [front, back] = self.proxies[at];
                was_busy |= self.forward(front, back) | self.forward(back, front);
            }
            if !was_busy && !self.network.deliver_all(self.now) {
                return;
            }
        }
    }

    pub fn wait(&mut self, duration: Duration) {
        let until = self.later(duration);
        self.settle();
        while self.now < until {
            self.now = self.next_deadline().map_or(until, |at| at.min(until));
            self.settle();
        }
    }

    /// Checks the counts of each of our sockets.
    pub fn check(&self) {
        (0..self.processes.len()).filter_map(|at| self.ours(Id(at))).for_each(Host::check);
    }

    /// Whether one of our sockets could write nothing more to any peer.
    pub fn is_blocked_everywhere(&self, id: Id) -> bool {
        self.host(id).is_blocked_everywhere(&self.network)
    }

    fn is_running(&self, id: Id) -> bool {
        self.processes[id.0].runs_from.is_some_and(|from| from <= self.now)
    }

    fn start(&mut self, program: Program) -> Id {
        self.processes.push(Process { program, runs_from: Some(self.now) });
        Id(self.processes.len() - 1)
    }

    fn foreign_mut(&mut self, id: Id) -> Option<&mut Foreign> {
        let Program::Foreign(foreign) = &mut self.processes[id.0].program else { return None };
        Some(foreign)
    }

    fn call_with_network<T>(
        &mut self,
        id: Id,
        call: impl FnOnce(&mut Host, &mut Network, Time) -> T,
    ) -> Option<T> {
        let Program::Ours(host) = &mut self.processes[id.0].program else { return None };
        host.stop_waiting(&mut self.network, self.now);
        let result = call(host, &mut self.network, self.now);
        host.carry_out(&mut self.network, self.now);
        Some(result)
    }

    fn next_deadline(&self) -> Option<Time> {
        let of_process = |process: &Process| match (process.runs_from?, &process.program) {
            (thaw, _) if thaw > self.now => Some(thaw),
            (_, Program::Ours(host)) => host.socket().poll_timeout(),
            (_, Program::Foreign(foreign)) => foreign.deadline(),
        };
        let deadlines =
            self.processes.iter().filter_map(of_process).chain(self.network.next_release(self.now));
        deadlines.filter(|&at| at > self.now).min()
    }

    /// Returns whether any message moved.
    fn forward(&mut self, from: Id, to: Id) -> bool {
        let type_of = |id| self.host(id).socket().settings().connection.socket_type;
        let (to_type, mut has_moved) = (type_of(to), false);
        while to_type.distribution().is_some()
            && self.is_active(from)
            && self.is_active(to)
            && self.host(from).has_messages()
        {
            if !self.has_room(to, Target::ByPattern) {
                if self.host(to).socket().is_moving() {
                    self.call(from, |host, _| host.socket_mut().note_reception());
                }
                break;
            }
            let Some(Received { message, from: sender }) = self.recv(from) else { break };
            has_moved = true;
            match (to_type, Subscription::from_frame(&message[0])) {
                (SocketType::XSub, Some(change))
                    if self.host(from).socket().should_relay(change) =>
                {
                    self.call(to, |host, _| host.socket_mut().relay_subscription(change));
                }
                (SocketType::XSub, Some(_)) => {}
                (SocketType::Router, _) => self.route(to, &message),
                _ => {
                    let name =
                        sender.as_ref().and_then(|(_, peer)| peer.routing_id()).map(AsRef::as_ref);
                    self.send(
                        to,
                        Target::ByPattern,
                        &Vec::from_iter(name.into_iter().chain(&message)),
                    );
                }
            }
        }
        has_moved
    }

    fn route(&mut self, router: Id, message: &Message) {
        let client = self.host(router).socket().find_peer(&message[0]);
        let target =
            client.map_or(Target::ByPattern, |client| Target::Peer(client, IfFull::HoldBack));
        assert!(
            self.send(router, target, &Vec::from_iter(message.iter().skip(1))),
            "there was room for any"
        );
    }
}
