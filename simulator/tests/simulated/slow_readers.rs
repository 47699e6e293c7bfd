//! A reader that is slow misses nothing, and one that is frozen holds up nobody for long.

use zmtp_core::socket::WhenFull;

use crate::support::*;

/// A publisher that tries to keep a pace, and a subscriber that reads all that it gets.
struct Feed {
    world: World,
    publisher: Id,
    healthy: Id,
    sent: usize,
    heard: usize,
}

impl Feed {
    fn new(settings: Settings) -> Self {
        let mut world = World::default();
        let (publisher, healthy) =
            (world.bound(settings), world.connected(Make::Ours, Settings::new(Sub)));
        Self { world, publisher, healthy, sent: 0, heard: 0 }
    }

    fn subscriber(&mut self, make: Make) -> Id {
        self.world.connected(make, Settings::new(Sub))
    }

    /// Offers messages for a tenth of a second. Returns whether all reached the healthy one in it.
    fn tick(&mut self, count: usize, size: usize) -> bool {
        let due = self.sent + count;
        while self.sent < due && self.world.offer(self.publisher, self.sent, size) {
            self.sent += 1;
        }
        self.world.read(self.healthy, &mut self.heard, usize::MAX);
        self.world.wait(ms(100));
        self.heard == due
    }

    fn dropped(&self) -> u64 {
        self.world.stats(self.publisher).dropped
    }
}

#[test]
fn a_subscriber_that_pauses_for_25_seconds_loses_nothing_and_delays_nobody() {
    for (count, size) in [(200, KIB), (2000, 100)] {
        let mut feed = Feed::new(Settings::new(Pub));
        let paused = feed.subscriber(Make::Ours);
        assert!((0..250).all(|_| feed.tick(count, size)));
        let mut heard = 0;
        feed.world.read(paused, &mut heard, usize::MAX);
        assert_eq!((heard, feed.dropped()), (250 * count, 0));
    }
}

#[test]
fn subscribers_that_freeze_one_after_another_delay_nobody() {
    let mut feed = Feed::new(Settings::new(Pub));
    for make in [Make::Ours, Make::Libzmq].repeat(6) {
        let frozen = feed.subscriber(make);
        feed.world.freeze(frozen, secs(1000));
        assert!((0..30).all(|_| feed.tick(400, KIB)), "at {:?}", feed.world.elapsed());
    }
    assert!(times_of!(feed.world, feed.publisher, Event::PeerPassedOver { .. }).len() >= 4);
}

#[test]
fn a_frozen_subscriber_is_passed_over_ten_seconds_after_it_stopped_and_its_loss_is_exact() {
    let mut feed = Feed::new(Settings::new(Pub));
    let frozen = feed.subscriber(Make::Ours);
    while feed.tick(100, 16 * KIB) {}
    let reserved = feed.world.stats(feed.publisher).queued_bytes;
    assert!((67 << 20..69 << 20).contains(&reserved), "{reserved}");
    while feed.dropped() == 0 {
        feed.tick(10, 16 * KIB);
    }
    let passed_over = times_of!(feed.world, feed.publisher, Event::PeerPassedOver { .. });
    assert!((secs(10)..=secs(12)).contains(&passed_over[0]), "{passed_over:?}");
    assert!(feed.world.stats(feed.publisher).queued_bytes < 5 << 20);

    let mut heard = 0;
    feed.world.read(frozen, &mut heard, usize::MAX);
    let missed = (feed.sent - heard) as u64;
    assert_eq!(feed.dropped(), missed);
    let events = feed.world.host(feed.publisher).events();
    assert!(
        matches!(events.last().unwrap().1, Event::PeerResumed { dropped, .. } if dropped == missed)
    );
}

#[test]
fn an_only_subscriber_is_waited_for_and_takes_no_reserve() {
    let mut world = World::default();
    let (publisher, frozen) =
        (world.bound(Settings::new(Pub)), world.connected(Make::Ours, Settings::new(Sub)));
    let sent = world.fill(publisher, 16 * KIB);
    world.wait(secs(3600));
    assert!(!world.has_room(publisher, Target::ByPattern));
    assert!(world.stats(publisher).queued_bytes < 5 << 20);
    let mut heard = 0;
    world.read(frozen, &mut heard, usize::MAX);
    assert_eq!(heard, sent);
}

#[test]
fn a_reader_that_stays_slow_sets_the_pace_and_is_named() {
    // Ours frees too little of its buffer for the kernel to show, so it has to say that it reads.
    for (make, each_tick, size) in [(Make::Ours, 1, KIB), (Make::Libzmq, 2, 128 * KIB)] {
        let mut feed = Feed::new(with(Pub, |settings| settings.queue_limit = 256 * KIB));
        let (slow, mut heard) = (feed.subscriber(make), 0);
        for _ in 0..600 {
            feed.tick(1000, size);
            feed.world.read(slow, &mut heard, each_tick);
        }
        assert!(!times_of!(feed.world, feed.publisher, Event::PeerSetsPace { .. }).is_empty());
        feed.world.read(slow, &mut heard, usize::MAX);
        assert_eq!((heard, feed.dropped()), (feed.sent, 0), "{make:?}");
    }
}

#[test]
fn a_publisher_that_drops_never_waits_and_keeps_no_reserve() {
    let mut feed = Feed::new(with(Pub, |settings| settings.when_full = WhenFull::Drop));
    feed.subscriber(Make::Ours);
    assert!((0..100).all(|_| feed.tick(100, 16 * KIB)));
    let stats = feed.world.stats(feed.publisher);
    assert!(stats.dropped > 9000 && stats.queued_bytes < 5 << 20, "{stats:?}");
}

/// A publisher with a direct subscriber and a proxy, behind which are a healthy one and `other`.
fn feed_through_proxy(each_tick: usize) {
    let small = |socket_type| with(socket_type, |settings| settings.queue_limit = 256 * KIB);
    let mut feed = Feed::new(small(Pub));
    let world = &mut feed.world;
    let (front, back) = (world.connected(Make::Ours, small(XSub)), world.add(small(XPub)));
    world.bind(back, Port(2));
    world.add_proxy([front, back]);
    let [healthy, other] = [(); 2].map(|()| world.started(Make::Ours, small(Sub)));
    [healthy, other].into_iter().for_each(|id| world.connect(id, Port(2)));
    world.settle();

    let (mut heard, mut heard_slowly) = (0, 0);
    for _ in 0..600 {
        feed.tick(1000, KIB);
        feed.world.read(healthy, &mut heard, usize::MAX);
        feed.world.read(other, &mut heard_slowly, each_tick);
    }
    if each_tick > 0 {
        while heard_slowly < feed.sent {
            feed.world.read(other, &mut heard_slowly, 1000);
            feed.world.read(healthy, &mut heard, usize::MAX);
        }
    }
    assert_eq!((heard, feed.dropped()), (feed.sent, 0));
}

#[test]
fn a_slow_reader_behind_a_proxy_costs_the_others_there_nothing() {
    feed_through_proxy(5);
}

#[test]
fn nor_does_a_frozen_one() {
    feed_through_proxy(0);
}

#[test]
fn full_workers_are_not_looked_at_until_they_have_room() {
    let mut world = World::new(zmtp_simulator::Buffers { size: KIB, ..Default::default() });
    let tiny = |socket_type| with(socket_type, |settings| settings.queue_limit = KIB);
    let push = world.bound(tiny(Push));
    let workers = Vec::from_iter((0..100).map(|_| world.connected(Make::Ours, tiny(Pull))));
    let sent = world.fill(push, 100);

    // With one peer in the rotation a batch moves whole, as it could not past a hundred others.
    let live = world.connected(Make::Ours, Settings::new(Pull));
    let mut batch = Vec::new();
    (0..500)
        .for_each(|n| zmtp_core::wire::frame::put_message(&mut batch, [numbered(sent + n, 100)]));
    assert!(world.send_encoded(push, Target::ByPattern, batch, zmtp_simulator::Writing::Queued));
    assert!(world.has_room(push, Target::ByPattern));
    let mut next = sent - 1;
    world.read(live, &mut next, usize::MAX);
    assert_eq!(next, sent + 500);

    while world.recv(workers[7]).is_some() {
        world.settle();
    }
    (0..2).for_each(|n| assert!(world.offer(push, n, 100)));
    world.settle();
    assert!(world.recv(workers[7]).is_some() && world.recv(live).is_some());
}

#[test]
fn what_a_dead_worker_was_not_sent_goes_to_another_after_later_messages() {
    let mut world = World::default();
    let push = world.bound(Settings::new(Push));
    let [doomed, survivor] = [(); 2].map(|()| world.connected(Make::Ours, Settings::new(Pull)));
    let sent = world.fill(push, KIB);
    world.kill(doomed);
    let mut numbers = Vec::new();
    while !world.flush(push) || world.host(survivor).socket().has_messages() {
        numbers
            .extend(std::iter::from_fn(|| world.recv(survivor)).map(|it| number(&it.message[0])));
        world.wait(ms(1));
    }
    assert!(!numbers.is_sorted() && numbers.len() > sent / 2 + 3000, "{} of {sent}", numbers.len());
    let stats = world.stats(push);
    assert!(stats.dropped <= 1 && stats.unconfirmed_bytes > 0, "{stats:?}");
}
