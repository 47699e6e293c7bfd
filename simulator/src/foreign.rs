//! A model of libzmq's habits, for one connection at a time.
//!
//! It keeps the queue of an endpoint that it connects to across connections. It stops reading at
//! 1,000 messages, PINGs included, and never says that it is reading. It closes its stream as soon
//! as all is written or the other side has ended, without waiting for anything.

use std::{collections::VecDeque, io::ErrorKind, sync::Arc, time::Duration};

use zmtp_core::{
    Config, Connection, Event, Message, Messages, SocketType, Time, Timestamp,
    pattern::Subscription, wire::Command,
};

use crate::{
    ms,
    network::{Fd, Network, Port},
};

const HIGH_WATER_MARK: usize = 1000;
const RECONNECT_INTERVAL: Duration = ms(100);

/// libzmq's heartbeats, which it sends whatever else is going on.
#[derive(Debug, Clone, Copy)]
pub struct Pings {
    pub interval: Duration,
    pub timeout: Duration,
}

pub struct Foreign {
    config: Arc<Config>,
    pings: Option<Pings>,
    place: Option<Place>,
    stream: Option<Stream>,
    incoming: VecDeque<Message>,
    outgoing: VecDeque<Message>,
    is_closing: bool,
    disconnections: usize,
}

#[derive(Clone, Copy)]
enum Place {
    Bound(Port),
    Connecting { port: Port, next_try: Time },
}

struct Stream {
    fd: Fd,
    connection: Connection<Time>,
    is_ready: bool,
    unfinished: Vec<u8>,
    unwritten: Vec<u8>,
    next_ping: Option<Time>,
    give_up: Option<Time>,
}

impl Foreign {
    pub(crate) fn new(config: Config, pings: Option<Pings>) -> Self {
        let (incoming, outgoing) = Default::default();
        Self {
            config: Arc::new(config),
            pings,
            place: None,
            stream: None,
            incoming,
            outgoing,
            is_closing: false,
            disconnections: 0,
        }
    }

    pub fn disconnections(&self) -> usize {
        self.disconnections
    }

    pub(crate) fn bind(&mut self, port: Port, network: &mut Network) {
        if self.place.is_none() && network.listen(port) {
            self.place = Some(Place::Bound(port));
        }
    }

    pub(crate) fn connect(&mut self, port: Port) {
        self.place.get_or_insert(Place::Connecting { port, next_try: Time::default() });
    }

    pub(crate) fn has_room(&self) -> bool {
        let has_queue =
            matches!(self.place, Some(Place::Connecting { .. })) || self.stream.is_some();
        has_queue && !self.is_closing
    }

    pub(crate) fn send(&mut self, message: Message) {
        self.outgoing.push_back(message);
    }

    pub(crate) fn recv(&mut self) -> Option<Message> {
        self.incoming.pop_front()
    }

    pub(crate) fn close(&mut self) {
        self.is_closing = true;
    }

    pub(crate) fn kill(&mut self, network: &mut Network) {
        self.hang_up(network, Time::default());
        if let Some(Place::Bound(port)) = self.place.take() {
            network.stop_listening(port);
        }
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        match (&self.stream, self.place) {
            (Some(stream), _) => stream.next_ping.into_iter().chain(stream.give_up).min(),
            (None, Some(Place::Connecting { next_try, .. })) => Some(next_try),
            (None, _) => None,
        }
    }

    /// Returns whether there was anything to do.
    pub(crate) fn turn(&mut self, network: &mut Network, now: Time) -> bool {
        let was_connected = self.stream.is_some();
        self.find_peer(network, now);
        let outcome =
            self.read(network, now).and_then(|read| Some(read | self.write(network, now)?));
        let is_written = self.stream.as_ref().is_none_or(|stream| stream.unwritten.is_empty());
        if self.is_closing && self.outgoing.is_empty() && is_written {
            self.kill(network);
        } else if outcome.is_none() {
            self.hang_up(network, now);
        }
        outcome == Some(true) || was_connected != self.stream.is_some()
    }

    fn find_peer(&mut self, network: &mut Network, now: Time) {
        let fd = match &mut self.place {
            _ if self.stream.is_some() => None,
            Some(Place::Bound(port)) => network.accept(*port),
            Some(Place::Connecting { port, next_try }) if *next_try <= now => {
                *next_try = now.after(RECONNECT_INTERVAL).unwrap();
                network.connect(*port).ok()
            }
            _ => None,
        };
        if let Some(fd) = fd {
            let connection = Connection::new(self.config.clone(), now, |bytes| bytes.fill(9));
            let (unfinished, unwritten, next_ping, give_up) = Default::default();
            self.stream = Some(Stream {
                fd,
                connection,
                is_ready: false,
                unfinished,
                unwritten,
                next_ping,
                give_up,
            });
        }
    }

    /// `None` means that there is no connection any more.
    fn read(&mut self, network: &mut Network, now: Time) -> Option<bool> {
        let stream = self.stream.as_mut()?;
        if self.incoming.len() >= HIGH_WATER_MARK {
            return Some(false);
        }
        let mut buffer = [0; 8192];
        match network.read(stream.fd, &mut buffer) {
            Ok(len @ 1..) => stream.unfinished.extend_from_slice(&buffer[..len]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Some(false),
            _ => return None,
        }
        stream.give_up = None;
        let decoded = stream.connection.handle_input(&mut stream.unfinished, now);
        self.incoming.extend(Messages::new(&stream.unfinished[..decoded.whole]).map(Message::from));
        stream.unfinished.truncate(decoded.end);
        stream.unfinished.drain(..decoded.whole);
        while let Some(event) = stream.connection.poll_event() {
            match event {
                Event::Authenticate(_) => stream.connection.admit(now),
                Event::Failed(_) => return None,
                Event::Ready(_) => {
                    (stream.is_ready, stream.next_ping) =
                        (true, self.pings.and_then(|it| now.after(it.interval)));
                    if self.config.socket_type == SocketType::Sub {
                        stream.connection.send_subscription(Subscription::Subscribe(&[]));
                    }
                }
            }
        }
        Some(true)
    }

    fn write(&mut self, network: &mut Network, now: Time) -> Option<bool> {
        let stream = self.stream.as_mut().filter(|it| it.give_up.is_none_or(|at| at > now))?;
        stream.connection.poll_transmit(&mut stream.unwritten);
        if let Some(pings) = self.pings.filter(|_| stream.next_ping.is_some_and(|at| at <= now)) {
            let mut ping = Vec::new();
            Command::Ping { ttl: 0, context: &[] }.emit(&mut ping);
            stream.connection.seal(&ping, &mut stream.unwritten);
            stream.next_ping = now.after(pings.interval);
            stream.give_up = stream.give_up.or(now.after(pings.timeout));
        }
        while stream.is_ready
            && stream.unwritten.len() < 8192
            && let Some(message) = self.outgoing.pop_front()
        {
            stream.connection.seal(message.as_ref().encoded(), &mut stream.unwritten);
        }
        if stream.unwritten.is_empty() {
            return Some(false);
        }
        match network.write(stream.fd, &stream.unwritten) {
            Ok(len) => Some(stream.unwritten.drain(..len).len() > 0),
            Err(error) => (error.kind() == ErrorKind::WouldBlock).then_some(false),
        }
    }

    fn hang_up(&mut self, network: &mut Network, now: Time) {
        let Some(stream) = self.stream.take() else { return };
        network.close(stream.fd);
        self.disconnections += 1;
        match &mut self.place {
            Some(Place::Connecting { next_try, .. }) => {
                *next_try = now.after(RECONNECT_INTERVAL).unwrap()
            }
            // The queue for an accepted peer goes with it, and so would the replies to its requests.
            _ => {
                self.outgoing.clear();
                self.incoming.retain(|_| self.config.socket_type != SocketType::Rep);
            }
        }
    }
}
