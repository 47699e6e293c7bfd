use std::{
    collections::VecDeque,
    mem,
    sync::{Arc, Weak},
    task::{Wake, Waker},
    time::{Duration, Instant},
};

use crate::{
    Error, Event, Reason, Result,
    sync::{Condvar, Mutex, lock, wait},
};

const CAPACITY: usize = 1024;

/// How many events are kept for a socket's first monitor before it is made.
const EARLY_CAPACITY: usize = 32;

/// A socket's [`Event`]s, in order. Iterating waits for each, and ends once the socket has closed.
/// Each is also logged through `tracing`.
///
/// It holds 1,024 events. Beyond that the oldest go, and [`Event::Overflowed`] says how many; the
/// socket is never held up. With the `async` feature, `into_stream` makes it a `Stream`.
pub struct Monitor(Arc<Channel>);

#[derive(Default)]
struct Channel {
    queue: Mutex<Queue>,
    arrival: Condvar,
}

impl Wake for Channel {
    fn wake(self: Arc<Self>) {
        self.arrival.notify_all();
    }
}

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    missed: u64,
    closed: bool,
    task: Option<Waker>,
}

impl Queue {
    fn push(&mut self, event: Event, capacity: usize) {
        if self.events.len() >= capacity {
            self.events.pop_front();
            self.missed += 1;
        }
        self.events.push_back(event);
    }

    fn pop(&mut self) -> Result<Event> {
        match mem::take(&mut self.missed) {
            0 if self.closed => self.events.pop_front().ok_or(Error::Closed),
            0 => self.events.pop_front().ok_or(Error::WouldBlock),
            missed => Ok(Event::Overflowed { missed }),
        }
    }
}

impl Monitor {
    /// Waits for the next event. After the socket's last, it returns [`Error::Closed`].
    pub fn recv(&self) -> Result<Event> {
        self.recv_timeout(Duration::MAX)
    }

    /// Like [`recv`](Self::recv), but returns [`Error::WouldBlock`] instead of waiting.
    pub fn try_recv(&self) -> Result<Event> {
        lock(&self.0.queue).pop()
    }

    /// Like [`recv`](Self::recv), but returns [`Error::TimedOut`] after `timeout`.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Event> {
        let deadline = Instant::now().checked_add(timeout);
        let mut queue = lock(&self.0.queue);
        loop {
            match (queue.pop(), deadline.map(|at| at.saturating_duration_since(Instant::now()))) {
                (Err(Error::WouldBlock), Some(Duration::ZERO)) => return Err(Error::TimedOut),
                (Err(Error::WouldBlock), remaining) => {
                    queue = wait(&self.0.arrival, queue, remaining)
                }
                (result, _) => return result,
            }
        }
    }

    /// The same events for async code. Cancelling a wait for one loses nothing.
    #[cfg(feature = "async")]
    pub fn into_stream(self) -> impl futures_core::Stream<Item = Event> + Send + Unpin {
        EventStream(self)
    }
}

impl Iterator for Monitor {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        self.recv().ok()
    }
}

opaque_debug!(Monitor);

#[cfg(feature = "async")]
struct EventStream(Monitor);

#[cfg(feature = "async")]
impl futures_core::Stream for EventStream {
    type Item = Event;

    fn poll_next(
        self: std::pin::Pin<&mut Self>,
        cx: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Option<Event>> {
        let mut queue = lock(&self.0.0.queue);
        match queue.pop() {
            Err(Error::WouldBlock) => {
                queue.task = Some(cx.waker().clone());
                std::task::Poll::Pending
            }
            result => std::task::Poll::Ready(result.ok()),
        }
    }
}

/// The socket's end of all its monitors.
#[derive(Default)]
pub(crate) struct Reporter {
    /// The events from before the first monitor.
    early: Queue,
    channels: Vec<Weak<Channel>>,
    closed: bool,
    /// The events to log, and then the readers to wake, once the socket's lock is released.
    unlogged: Vec<Event>,
    woken: Vec<Waker>,
}

impl Reporter {
    pub(crate) fn monitor(&mut self) -> Monitor {
        let queue = Queue { closed: self.closed, ..mem::take(&mut self.early) };
        let channel = Arc::new(Channel { queue: Mutex::new(queue), arrival: Condvar::new() });
        self.channels.retain(|channel| channel.strong_count() > 0);
        self.channels.push(Arc::downgrade(&channel));
        Monitor(channel)
    }

    pub(crate) fn report(&mut self, event: Event) {
        self.unlogged.push(event.clone());
        self.update(|queue| queue.push(event.clone(), CAPACITY));
        if self.channels.is_empty() {
            self.early.push(event, EARLY_CAPACITY);
        }
    }

    /// Returns the events to log, and adds the readers to wake to `woken`.
    #[inline]
    pub(crate) fn take_news(&mut self, woken: &mut impl Extend<Waker>) -> Vec<Event> {
        if !self.woken.is_empty() {
            woken.extend(self.woken.drain(..));
        }
        mem::take(&mut self.unlogged)
    }

    pub(crate) fn close(&mut self) {
        self.closed = true;
        self.update(|queue| queue.closed = true);
    }

    fn update(&mut self, change: impl Fn(&mut Queue)) {
        for channel in self.channels.iter().filter_map(Weak::upgrade) {
            let mut queue = lock(&channel.queue);
            change(&mut queue);
            self.woken.extend(queue.task.take());
            self.woken.push(channel.clone().into());
        }
    }
}

pub(crate) fn log(event: &Event) {
    match event {
        Event::Connected { .. } | Event::Retrying { .. } | Event::PeerFull { .. } => {
            tracing::debug!("{event}")
        }
        Event::Listening { .. }
        | Event::HandshakeDone { .. }
        | Event::PeerReinstated { .. }
        | Event::HandshakeFailed { reason: Reason::ClosedByUs, .. }
        | Event::Disconnected {
            reason: Reason::ClosedByPeer | Reason::ClosedByUs,
            dropped: 0,
            ..
        } => tracing::info!("{event}"),
        _ => tracing::warn!("{event}"),
    }
}
