use std::time::Duration;

pub use zmtp_core::{
    Config, SocketType,
    SocketType::*,
    pattern::Subscription,
    socket::{Event, IfFull, Loss, Reason, Settings, Stats, Target},
};
pub use zmtp_simulator::{Id, Port, World, ms, secs};

pub const KIB: usize = 1024;
pub const PORT: Port = Port(1);

/// Which implementation a peer is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Make {
    Ours,
    Libzmq,
}

pub fn with(socket_type: SocketType, change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::new(socket_type);
    change(&mut settings);
    settings
}

pub fn named(socket_type: SocketType, name: &str) -> Settings {
    with(socket_type, |settings| settings.connection.routing_id = name.parse().ok())
}

pub fn numbered(number: usize, size: usize) -> Vec<u8> {
    let mut body = vec![0; size];
    body[..8].copy_from_slice(&(number as u64).to_be_bytes());
    body
}

pub fn number(body: &[u8]) -> usize {
    u64::from_be_bytes(*body.first_chunk().unwrap()) as usize
}

/// The times of a socket's events that match a pattern.
macro_rules! times_of {
    ($world:expr, $id:expr, $pattern:pat) => {
        Vec::from_iter(
            ($world.host($id).events().iter())
                .filter(|(_, event)| matches!(event, $pattern))
                .map(|(at, _)| at.since_start()),
        )
    };
}
pub(crate) use times_of;

/// What tests do with a world again and again. A subscriber wants everything.
pub trait Shortcuts {
    fn started(&mut self, make: Make, settings: Settings) -> Id;
    fn bound(&mut self, settings: Settings) -> Id;
    fn connected(&mut self, make: Make, settings: Settings) -> Id;
    fn stats(&self, id: Id) -> Stats;
    fn elapsed(&self) -> Duration;

    /// Sends a numbered message, if there is room once all has settled.
    fn offer(&mut self, id: Id, number: usize, size: usize) -> bool;

    /// Sends numbered messages until there is no room, and returns how many.
    fn fill(&mut self, id: Id, size: usize) -> usize;

    /// Receives up to `most` messages that must have the numbers from `next`, and moves that on.
    fn read(&mut self, id: Id, next: &mut usize, most: usize);

    /// Waits for a socket that is closing, with `each_second` called meanwhile.
    fn await_close(&mut self, id: Id, each_second: impl FnMut(&mut Self)) -> Loss;
}

impl Shortcuts for World {
    fn started(&mut self, make: Make, settings: Settings) -> Id {
        let socket_type = settings.connection.socket_type;
        let id = match make {
            Make::Ours => self.add(settings),
            Make::Libzmq => self.add_foreign(Config::new(socket_type), None),
        };
        if socket_type == Sub {
            self.subscribe(id, Subscription::Subscribe(b""));
        }
        id
    }

    fn bound(&mut self, settings: Settings) -> Id {
        let id = self.started(Make::Ours, settings);
        self.bind(id, PORT);
        id
    }

    fn connected(&mut self, make: Make, settings: Settings) -> Id {
        let id = self.started(make, settings);
        self.connect(id, PORT);
        self.settle();
        id
    }

    fn stats(&self, id: Id) -> Stats {
        self.check();
        self.host(id).stats()
    }

    fn elapsed(&self) -> Duration {
        self.now().since_start()
    }

    fn offer(&mut self, id: Id, number: usize, size: usize) -> bool {
        if !self.has_room(id, Target::ByPattern) {
            self.settle();
        }
        self.send(id, Target::ByPattern, &[&numbered(number, size)])
    }

    fn fill(&mut self, id: Id, size: usize) -> usize {
        (0..).find(|&number| !self.offer(id, number, size)).unwrap()
    }

    #[track_caller]
    fn read(&mut self, id: Id, next: &mut usize, most: usize) {
        for _ in 0..most {
            let Some(received) = self.recv(id).or_else(|| {
                self.settle();
                self.recv(id)
            }) else {
                return;
            };
            assert_eq!(number(received.message.iter().last().unwrap()), *next);
            *next += 1;
        }
    }

    fn await_close(&mut self, id: Id, mut each_second: impl FnMut(&mut Self)) -> Loss {
        self.close(id);
        self.settle();
        for _ in 0..2000 {
            if let Some(loss) = self.host(id).socket().close_outcome() {
                self.check();
                return loss;
            }
            each_second(self);
            self.wait(secs(1));
        }
        panic!("it does not close");
    }
}
