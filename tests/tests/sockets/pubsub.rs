//! Subscriptions, and what XPUB and XSUB add to them.

use std::time::Duration;

use zmtp_mio::*;
use zmtp_tests::*;

/// What an XPUB shows until the marker that `through` then sends.
fn shown(xpub: &mut Socket<XPub>, through: &mut Socket<XSub>) -> Vec<String> {
    through.send("marker").unwrap();
    let messages = std::iter::repeat_with(|| next(xpub)).take_while(|m| *m != ["marker"]);
    let describe = |message: Message| match Subscription::from_frame(&message[0]).unwrap() {
        Subscription::Subscribe(prefix) => format!("+{}", prefix.escape_ascii()),
        Subscription::Cancel(prefix) => format!("-{}", prefix.escape_ascii()),
    };
    messages.map(describe).collect()
}

#[test]
fn verbosity_decides_what_an_xpub_shows() {
    let cases = [
        (Verbosity::Distinct, ["+a", "", "", "", "", "-a"]),
        (Verbosity::Subscribes, ["+a", "+a", "+a", "", "", "-a"]),
        (Verbosity::All, ["+a", "+a", "+a", "-a", "-a", "-a"]),
    ];
    for (verbosity, expected) in cases {
        let ctx = context();
        let (mut xpub, endpoint) = ctx.bound::<XPub>(TCP, Options::new().verbosity(verbosity));
        let [mut first, mut second, mut third] =
            [(); 3].map(|()| ctx.connected::<XSub>(&endpoint, Options::new()));
        let mut seen = Vec::new();
        for xsub in [&mut first, &mut second, &mut third] {
            xsub.subscribe("a").unwrap();
            seen.push(shown(&mut xpub, xsub).concat());
        }
        first.unsubscribe("a").unwrap();
        seen.push(shown(&mut xpub, &mut first).concat());
        for leaver in [second, third] {
            leaver.close().unwrap();
            seen.push(shown(&mut xpub, &mut first).concat());
        }
        assert_eq!(seen, expected, "{verbosity:?}");
    }
}

#[test]
fn a_subscriber_counts_its_subscriptions() {
    let verbose = Options::new().verbosity(Verbosity::All);
    let (mut xpub, mut xsub) = context().joined_with::<XPub, XSub>(TCP, verbose, Options::new());
    xsub.subscribe("a").unwrap();
    xsub.send("\x01a").unwrap();
    xsub.unsubscribe("a").unwrap();
    xsub.unsubscribe("never held").unwrap();
    assert_eq!(shown(&mut xpub, &mut xsub), ["+a", "+a"]);
    assert_eq!(xpub.subscribers(), 1);
    xsub.send("\0a").unwrap();
    assert_eq!(shown(&mut xpub, &mut xsub), ["-a"]);
    assert_eq!(xpub.subscribers(), 0);
}

#[test]
fn an_xsub_looks_for_subscriptions_in_first_frames_only() {
    let (mut xpub, mut xsub) = context().joined::<XPub, XSub>(TCP);
    xsub.send_multipart(["note", "\x01a", "\0b"]).unwrap();
    assert_eq!(next(&mut xpub), ["note", "\x01a", "\0b"]);
    assert_eq!(xpub.subscribers(), 0);
}

#[test]
fn each_subscriber_gets_one_copy_of_what_it_asked_for() {
    let ctx = context();
    let (mut xpub, endpoint) = ctx.bound::<XPub>(TCP, Options::new());
    let wishes: [&[&str]; 3] = [&["a", "ab", "abc"], &["b"], &["ab", "b"]];
    let mut xsubs = wishes.map(|prefixes| {
        let mut xsub = ctx.connected::<XSub>(&endpoint, Options::new());
        prefixes.iter().for_each(|prefix| xsub.subscribe(prefix).unwrap());
        shown(&mut xpub, &mut xsub);
        xsub
    });
    let topics = ["abc", "a", "c", "b", "", "ab"];
    let stream = || (0..6000).map(|n| [topics[n % 6].to_owned(), n.to_string()]);
    stream().for_each(|message| xpub.send_multipart(message).unwrap());
    for (xsub, prefixes) in xsubs.iter_mut().zip(wishes) {
        let is_wanted = |m: &[String; 2]| prefixes.iter().any(|prefix| m[0].starts_with(prefix));
        stream().filter(is_wanted).for_each(|message| assert_eq!(next(xsub), message));
    }
    let stats = xpub.close().unwrap();
    assert_eq!((stats.sent, stats.unmatched, stats.dropped), (6000, 2000, 0));
    for xsub in xsubs {
        assert_eq!(xsub.close().unwrap().discarded, 0);
    }
}

#[test]
fn unsubscribing_discards_what_has_already_arrived() {
    let (mut publisher, mut sub) = context().joined::<Pub, Sub>(TCP);
    sub.subscribe("").unwrap();
    sub.subscribe("keep").unwrap();
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    for topic in ["first", "stale", "stale", "keep"] {
        publisher.send(topic).unwrap();
    }
    publisher.close().unwrap();
    assert_eq!(next(&mut sub), ["first"]);
    sub.unsubscribe("").unwrap();
    assert_eq!(next(&mut sub), ["keep"]);
    assert_eq!(sub.stats().discarded, 2);
}

#[test]
fn the_longest_prefix_works_and_a_longer_one_is_refused() {
    let (mut publisher, mut sub) = context().joined::<Pub, Sub>(TCP);
    let longer = vec![b'x'; Subscription::MAX_PREFIX + 1];
    assert_is!(sub.subscribe(&longer), Err(Error::PrefixTooLong));
    sub.subscribe(&longer[1..]).unwrap();
    publisher.wait_for_subscribers(1, PATIENCE).unwrap();
    publisher.send(&longer).unwrap();
    assert!(next(&mut sub) == [longer]);
}

#[test]
fn a_connection_is_not_yet_a_subscriber() {
    let (mut publisher, _sub) = context().joined::<Pub, Sub>(TCP);
    assert_is!(publisher.wait_for_subscribers(1, BRIEFLY), Err(Error::TimedOut));
    publisher.try_send("to nobody").unwrap();
    assert_eq!(publisher.close().unwrap().unmatched, 1);
}

#[test]
fn a_holding_publisher_waits_whenever_it_has_no_subscriber() {
    let ctx = context();
    let holding = Options::new().hold_for_subscribers(Duration::from_millis(50));
    let (mut publisher, endpoint) = ctx.bound::<Pub>(TCP, holding);
    let events = publisher.monitor();
    for _ in 0..2 {
        assert_is!(publisher.try_send("early"), Err(Error::WouldBlock));
        let mut sub = ctx.socket::<Sub>().unwrap();
        (0..100).for_each(|n| sub.subscribe(format!("{n:02}")).unwrap());
        sub.connect(&endpoint).unwrap();
        publisher.send_timeout("99", PATIENCE).unwrap();
        assert_eq!(next(&mut sub), ["99"]);
        drop(sub);
        expect_event!(events, Event::Disconnected { .. });
    }
    assert_eq!(publisher.close().unwrap().unmatched, 0);
}

#[test]
fn each_new_subscriber_is_welcomed_first() {
    let ctx = context();
    let (mut xpub, endpoint) = ctx.bound::<XPub>(TCP, Options::new().welcome("welcome"));
    let mut subs = Vec::new();
    for count in 1..=2 {
        let mut sub = ctx.socket::<Sub>().unwrap();
        sub.subscribe("").unwrap();
        sub.connect(&endpoint).unwrap();
        xpub.wait_for_subscribers(count, PATIENCE).unwrap();
        subs.push(sub);
    }
    xpub.send("news").unwrap();
    for sub in &mut subs {
        assert_eq!(next(sub), ["welcome"]);
        assert_eq!(next(sub), ["news"]);
    }
}
