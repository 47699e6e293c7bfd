//! Each model ends only if every waiter is woken; loom fails one in which all threads sleep.

use std::{collections::VecDeque, sync::Arc, task::Wake, time::Duration};

use loom::{sync::Notify, thread};

use crate::{
    check,
    handover::{EventLoop, Handover, Parker},
    sync::{Condvar, Mutex, lock, wait},
};

type Event = Box<dyn FnOnce() + Send>;

/// Stands for epoll and its waker.
#[derive(Default)]
struct Kernel {
    ready: Mutex<(VecDeque<Event>, bool)>,
    changed: Condvar,
}

impl Kernel {
    fn raise(&self, event: impl FnOnce() + Send + 'static) {
        lock(&self.ready).0.push_back(Box::new(event));
        self.changed.notify_one();
    }

    fn raise_for(&self, parker: &Arc<Parker>) {
        let parker = parker.clone();
        self.raise(move || parker.wake());
    }

    fn ring(&self) {
        lock(&self.ready).1 = true;
        self.changed.notify_one();
    }
}

struct FakePoller {
    kernel: Arc<Kernel>,
    due: VecDeque<Event>,
}

impl EventLoop for FakePoller {
    fn poll(&mut self, timeout: Option<Duration>) {
        let mut ready = lock(&self.kernel.ready);
        while timeout.is_none() && self.due.is_empty() && ready.0.is_empty() && !ready.1 {
            ready = wait(&self.kernel.changed, ready, None);
        }
        self.due.append(&mut ready.0);
        ready.1 = false;
    }

    fn dispatch(&mut self, enough: &dyn Fn() -> bool) {
        while let Some(event) = self.due.pop_front() {
            event();
            if enough() {
                break;
            }
        }
    }
}

#[derive(Clone)]
struct World {
    kernel: Arc<Kernel>,
    handover: Arc<Handover<FakePoller>>,
}

impl World {
    fn new() -> Self {
        let kernel = Arc::new(Kernel::default());
        let (poller, rung) =
            (FakePoller { kernel: kernel.clone(), due: VecDeque::new() }, kernel.clone());
        Self { kernel, handover: Arc::new(Handover::new(poller, Arc::new(move || rung.ring()))) }
    }

    fn spawn(&self, run: impl FnOnce(&Self) + 'static) -> thread::JoinHandle<()> {
        let world = self.clone();
        thread::spawn(move || run(&world))
    }

    fn with_background(run: impl FnOnce(&Self)) {
        let world = Self::new();
        let background = world.spawn(|world| world.handover.run_background());
        run(&world);
        world.handover.stop();
        background.join().unwrap();
    }

    fn block(&self, parker: &Arc<Parker>) {
        self.handover.block(parker, None);
        assert!(parker.is_notified());
    }

    /// Raises an event, and waits for some other thread to handle it.
    fn await_handling(&self, after_raising: impl FnOnce()) {
        let handled = Arc::new((Mutex::new(false), Notify::new()));
        let flag = handled.clone();
        self.kernel.raise(move || {
            *lock(&flag.0) = true;
            flag.1.notify();
        });
        after_raising();
        while !*lock(&handled.0) {
            handled.1.wait();
        }
    }
}

#[test]
fn a_caller_is_woken_from_outside_whether_it_leads_or_follows() {
    check(3, || {
        World::with_background(|world| {
            let parker = world.handover.parker();
            let notified = parker.clone();
            let other = thread::spawn(move || notified.wake());
            world.block(&parker);
            other.join().unwrap();
        });
    });
}

#[test]
fn a_leader_that_leaves_hands_over_to_a_follower() {
    check(3, || {
        World::with_background(|world| {
            let (first, second) = (world.handover.parker(), world.handover.parker());
            let (own, others) = (first.clone(), second.clone());
            let leaver = world.spawn(move |world| {
                world.kernel.raise_for(&own);
                world.block(&own);
                world.kernel.raise_for(&others);
            });
            world.block(&second);
            leaver.join().unwrap();
        });
    });
}

#[test]
fn a_follower_that_leaves_passes_its_offer_on() {
    check(3, || {
        let world = World::new();
        let (brief, patient) = (world.handover.parker(), world.handover.parker());
        let (own, others) = (brief.clone(), patient.clone());
        let leaver = world.spawn(move |world| {
            world.block(&own);
            world.kernel.raise_for(&others);
        });
        let stayer = world.spawn(move |world| world.block(&patient));
        world.kernel.raise_for(&brief);
        world.handover.try_turn(&|| false);
        leaver.join().unwrap();
        stayer.join().unwrap();
    });
}

#[test]
fn a_task_is_served_while_callers_come_and_go() {
    check(3, || {
        World::with_background(|world| {
            let caller = world.spawn(|world| {
                let parker = world.handover.parker();
                world.kernel.raise_for(&parker);
                world.block(&parker);
            });
            world.handover.add_task();
            world.await_handling(|| {});
            world.handover.remove_task();
            caller.join().unwrap();
        });
    });
}

#[test]
fn urgent_work_does_not_wait_for_a_tick() {
    check(3, || {
        World::with_background(|world| {
            let caller = world.spawn(|world| world.handover.try_turn(&|| true));
            world.await_handling(|| world.handover.hurry());
            caller.join().unwrap();
        });
    });
}
