//! A receiver, on a thread or in a process, that pauses and leaves while the sender goes on.

use std::{
    sync::mpsc::{self, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use zmtp_mio::{Endpoint, SocketType};
use zmtp_tests::{
    audit::{Arrival, audit},
    *,
};

#[derive(Debug, Clone, Copy)]
pub(super) enum Home {
    /// It stops calling `recv` to pause, and closes its socket to leave.
    Thread,
    /// It is frozen to pause, and killed to leave.
    Process,
}

pub(super) enum Order {
    Pause(Duration),
    LeaveIn(Duration),
}

#[derive(Default)]
pub(super) struct Report {
    pub(super) arrivals: Vec<Arrival>,
    pub(super) discarded: u64,
}

pub(super) struct Receiver {
    orders: Sender<Order>,
    thread: JoinHandle<Report>,
}

impl Receiver {
    pub(super) fn start(
        home: Home,
        api: Api,
        socket_type: SocketType,
        name: String,
        endpoint: Endpoint,
        queue_limit: usize,
    ) -> Self {
        let (orders, inbox) = mpsc::channel();
        let thread = thread::spawn(move || match home {
            Home::Thread => {
                let goes_on = || match inbox.try_recv() {
                    Ok(order @ (Order::Pause(time) | Order::LeaveIn(time))) => {
                        thread::sleep(time);
                        matches!(order, Order::Pause(_))
                    }
                    Err(_) => true,
                };
                let mut arrivals = Vec::new();
                let report = |arrival| arrivals.push(arrival);
                let stats = audit(api, socket_type, &name, &endpoint, queue_limit, report, goes_on);
                assert_eq!(stats.received, arrivals.len() as u64);
                Report { arrivals, discarded: stats.discarded }
            }
            Home::Process => {
                let process = Process::auditor(api, socket_type, &name, &endpoint, queue_limit);
                let lines = supervise(process, &inbox);
                Report {
                    arrivals: lines.iter().map(|line| Arrival::from_line(line)).collect(),
                    discarded: 0,
                }
            }
        });
        Self { orders, thread }
    }

    pub(super) fn order(&self, order: Order) {
        self.orders.send(order).expect("a receiver has lost its connection");
    }

    /// Waits until it has left, or has read to the end of its connection.
    pub(super) fn finish(self) -> Report {
        drop(self.orders);
        self.thread.join().unwrap()
    }
}

fn supervise(process: Process, orders: &mpsc::Receiver<Order>) -> Vec<String> {
    for order in orders {
        match order {
            Order::Pause(time) => {
                process.freeze();
                thread::sleep(time);
                process.thaw();
            }
            Order::LeaveIn(time) => {
                thread::sleep(time);
                return process.kill();
            }
        }
    }
    process.await_success()
}
