//! ROUTER and its routing ids.

use std::time::Duration;

use zmtp_mio::*;
use zmtp_tests::*;

/// Without retries, a client that lost its id cannot come back for it.
fn once(id: &str) -> Options {
    named(id).reconnect(Duration::MAX, Duration::MAX)
}

#[test]
fn replies_find_named_and_anonymous_peers() {
    let ctx = context();
    let (mut router, endpoint) = ctx.bound::<Router>(TCP, Options::new());
    let mut dealers = [named("alice"), Options::new(), Options::new()]
        .map(|options| ctx.connected::<Dealer>(&endpoint, options));
    let ids = dealers.each_mut().map(|dealer| {
        dealer.send("hello").unwrap();
        let (id, message) = router.recv_timeout(PATIENCE).unwrap();
        assert_eq!(message, ["hello"]);
        assert_eq!(router.last_peer().unwrap().routing_id(), Some(&id));
        id
    });
    assert_eq!(ids[0].as_ref(), b"alice");
    assert_eq!((ids[1].as_ref().len(), ids[1].as_ref()[0]), (5, 0));

    // Runs of every length, so that the target changes at every point of a batch.
    let targets = || (0..90).flat_map(|run| std::iter::repeat_n(run % 3, run)).zip(0..);
    targets().for_each(|(to, n)| router.send_to(&ids[to], numbered(n, 8)).unwrap());
    targets().for_each(|(to, n)| assert_eq!(number(&next(&mut dealers[to])[0]), n));
}

#[test]
fn an_unknown_or_departed_peer_is_an_error_and_the_router_goes_on() {
    let ctx = context();
    let (mut router, endpoint) = ctx.bound::<Router>(TCP, Options::new());
    let [leaver, mut stayer] =
        ["leaver", "stayer"].map(|id| ctx.connected::<Dealer>(&endpoint, named(id)));
    router.wait_for_peers(2, PATIENCE).unwrap();
    let id = |text: &str| RoutingId::new(text).unwrap();

    let error = router.send_to(&id("no\x1bbody"), "x").unwrap_err();
    assert_eq!(error.to_string(), r#"no peer has the routing id "no\x1bbody""#);
    (0..1000).for_each(|_| router.send_to(&id("leaver"), "x").unwrap());
    drop(leaver);
    expect_event!(router.monitor(), Event::Disconnected { .. });
    assert_is!(router.send_to(&id("leaver"), "x"), Err(Error::UnknownPeer(_)));
    router.send_to(&id("stayer"), "still here").unwrap();
    assert_eq!(next(&mut stayer), ["still here"]);
}

#[test]
fn a_newcomer_takes_over_an_id() {
    let ctx = context();
    let (mut router, endpoint) = ctx.bound::<Router>(TCP, Options::new());
    let mut old = ctx.connected::<Dealer>(&endpoint, once("a"));
    old.send("old").unwrap();
    let (id, _) = router.recv_timeout(PATIENCE).unwrap();

    let mut new = ctx.connected::<Dealer>(&endpoint, once("a"));
    expect_event!(router.monitor(), Event::PeerSetAside { reason: Reason::Replaced, .. });
    assert_eq!(router.peers(), 1);
    router.send_to(&id, "for a").unwrap();
    assert_eq!(next(&mut new), ["for a"]);
    assert_is!(old.recv_timeout(BRIEFLY), Err(Error::TimedOut));

    // What the loser sends waits until one of the two has left.
    assert_eq!(old.peers(), 1);
    old.send("late").unwrap();
    assert_is!(router.recv_timeout(BRIEFLY), Err(Error::TimedOut));
    drop(old);
    let (sender, late) = router.recv_timeout(PATIENCE).unwrap();
    assert_eq!(late, ["late"]);
    assert_eq!((sender, router.stats().discarded), (id, 0));
}

#[test]
fn a_refusing_router_keeps_the_first_holder() {
    let ctx = context();
    let refusing = Options::new().duplicate_id(DuplicateId::Refuse);
    let (mut router, endpoint) = ctx.bound::<Router>(TCP, refusing);
    let mut old = ctx.connected::<Dealer>(&endpoint, once("a"));
    router.wait_for_peers(1, PATIENCE).unwrap();
    let _new = ctx.dialing::<Dealer>(&endpoint, once("a"));
    expect_event!(router.monitor(), Event::HandshakeFailed { reason: Reason::RoutingIdInUse, .. });
    router.send_to(&"a".parse().unwrap(), "for a").unwrap();
    assert_eq!(next(&mut old), ["for a"]);
}

#[test]
fn another_user_cannot_take_over_an_id() {
    let ctx = context();
    let server = Options::new().security(Security::plain_server(Admit::any()));
    let (mut router, endpoint) = ctx.bound::<Router>(TCP, server);
    let as_user = |user| once("a").security(Security::plain_client(Login::new(user, "").unwrap()));
    let mut alice = ctx.connected::<Dealer>(&endpoint, as_user("alice"));
    let _bob = ctx.dialing::<Dealer>(&endpoint, as_user("bob"));
    expect_event!(router.monitor(), Event::HandshakeFailed { reason: Reason::RoutingIdInUse, .. });
    router.send_to(&"a".parse().unwrap(), "for alice").unwrap();
    assert_eq!(next(&mut alice), ["for alice"]);
}

#[test]
fn a_generated_id_cannot_be_taken_over() {
    let ctx = context();
    let (mut router, endpoint) = ctx.bound::<Router>(TCP, Options::new());
    let mut holder = ctx.connected::<Dealer>(&endpoint, Options::new());
    holder.send("hello").unwrap();
    let (id, _) = router.recv_timeout(PATIENCE).unwrap();
    let _claimant = ctx.dialing::<Dealer>(&endpoint, Options::new().routing_id(id.clone()));
    expect_event!(router.monitor(), Event::HandshakeFailed { reason: Reason::RoutingIdInUse, .. });
    router.send_to(&id, "private").unwrap();
    assert_eq!(next(&mut holder), ["private"]);
}

#[test]
fn an_empty_welcome_introduces_a_peer_to_a_router() {
    let (mut router, _dealer) =
        context().joined_with::<Router, Dealer>(TCP, Options::new(), named("a").welcome(""));
    let (id, probe) = router.recv_timeout(PATIENCE).unwrap();
    assert_eq!(id.as_ref(), b"a");
    assert_eq!(probe, [""]);
}

#[test]
fn a_routing_id_has_1_to_255_bytes() {
    assert!(RoutingId::new("").is_err() && RoutingId::new([7; 256]).is_err());
    let longest = Options::new().routing_id(RoutingId::new([7; 255]).unwrap());
    let (mut router, mut dealer) =
        context().joined_with::<Router, Dealer>(TCP, Options::new(), longest);
    dealer.send("hello").unwrap();
    assert_eq!(router.recv_ref_timeout(PATIENCE).unwrap().0.as_ref(), [7; 255]);
}

#[test]
fn a_full_peer_does_not_hold_up_a_reply_to_another() {
    let ctx = context();
    let (mut router, endpoint) = ctx.bound::<Router>(TCP, small_queue().when_full(WhenFull::Drop));
    let [_frozen, mut live] = ["frozen", "live"]
        .map(|id| ctx.connected::<Dealer>(&endpoint, named(id).queue_limit(4096)));
    router.wait_for_peers(2, PATIENCE).unwrap();
    let frozen = "frozen".parse().unwrap();
    (0..2000).for_each(|n| router.try_send_to(&frozen, numbered(n, 16 << 10)).unwrap());
    assert!(router.stats().dropped > 0);
    router.try_send_to(&"live".parse().unwrap(), "reply").unwrap();
    assert_eq!(next(&mut live), ["reply"]);
}
