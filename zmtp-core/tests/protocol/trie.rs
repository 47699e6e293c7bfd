//! The trie and the subscriber table against plain collections.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{collection::vec, prelude::*, sample::select};
use zmtp_core::{
    Limits, Trie,
    pattern::{Change, Subscribers, Subscription},
};

use crate::support::seeded;

/// Few pieces, so that keys often share a start; some are longer than an inline label.
fn key() -> impl Strategy<Value = Vec<u8>> {
    let pieces: &[&[u8]] =
        &[b"a", b"\0", b"\xff", b"aaaaaaaaaaaaaaaaaaaa", b"aaaaaaaaaaaaaaaaaaab"];
    vec(select(pieces), 0..4).prop_map(|pieces| pieces.concat())
}

/// Each peer with each prefix that it holds.
type Model = BTreeSet<(u8, Vec<u8>)>;

fn change_by(peer: u8, prefix: &[u8], model: &Model) -> Change {
    match model.iter().any(|(other, held)| *other != peer && held == prefix) {
        true => Change::Holder,
        false => Change::Prefix,
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn the_trie_is_a_map_with_longest_matches(steps in vec((any::<bool>(), key(), key()), 0..80)) {
        let (mut trie, mut model) = (Trie::new(), BTreeMap::new());
        for (value, (inserts, key, probe)) in steps.into_iter().enumerate() {
            match inserts {
                true => assert_eq!(trie.insert(&key, value), model.insert(key, value)),
                false => assert_eq!(trie.remove(&key), model.remove(&key)),
            }
            let longest = (0..=probe.len()).rev().find_map(|n| Some((n, model.get(&probe[..n])?)));
            assert_eq!(trie.longest_match(&probe), longest);
            assert_eq!(trie.get(&probe), model.get(&probe));
        }
        let mut stored: Vec<_> = trie.iter().map(|(key, value)| (key, *value)).collect();
        stored.sort();
        assert_eq!(stored, Vec::from_iter(model));
    }

    #[test]
    fn each_subscriber_has_a_set(steps in vec((0..12, 0..4u8, key(), key()), 0..80)) {
        let (mut table, mut model) = (Subscribers::default(), Model::new());
        for (operation, peer, prefix, topic) in steps {
            if operation == 0 {
                table.remove_peer(peer, |cancel, change| {
                    assert!(model.remove(&(peer, cancel.prefix().to_vec())));
                    assert_eq!(change, change_by(peer, cancel.prefix(), &model));
                });
                assert!(model.iter().all(|(holder, _)| *holder != peer));
            } else {
                let (subscription, has_effect) = match operation {
                    ..7 => (Subscription::Subscribe(&prefix), model.insert((peer, prefix.clone()))),
                    _ => (Subscription::Cancel(&prefix), model.remove(&(peer, prefix.clone()))),
                };
                let change = has_effect.then(|| change_by(peer, &prefix, &model));
                let applied = table.apply(peer, subscription, &Limits::default());
                assert_eq!(applied, Ok(change.unwrap_or(Change::Nothing)));
            }

            let holders = |wanted: &dyn Fn(&[u8]) -> bool| -> BTreeSet<u8> {
                model.iter().filter(|(_, held)| wanted(held)).map(|(peer, _)| *peer).collect()
            };
            let members = table.audience(&topic).map(|audience| {
                let mut members = vec![99];
                table.members(audience, &mut members);
                members
            });
            let expected = Vec::from_iter(holders(&|held| topic.starts_with(held)));
            assert_eq!(members, (!expected.is_empty()).then_some(expected));
            assert_eq!(table.count(), holders(&|_| true).len());
            assert_eq!(table.is_uniform(), holders(&|held| !held.is_empty()).is_empty());
        }
    }
}

#[test]
fn a_deep_trie_needs_no_stack() {
    let deep = || {
        let (key, mut trie) = ([b'a'; 2000], Trie::new());
        for len in (0..=key.len()).rev() {
            trie.insert(&key[..len], len);
        }
        assert_eq!(trie.clone().longest_match(&key), Some((2000, &2000)));
        assert_eq!(trie.remove(&key), Some(2000));
    };
    std::thread::Builder::new().stack_size(32 << 10).spawn(deep).unwrap().join().unwrap();
}

#[test]
fn a_trie_that_was_emptied_can_be_filled_again() {
    let mut trie = Trie::new();
    for _ in 0..2 {
        let keys = || (0..1000u16).map(u16::to_le_bytes);
        assert!(keys().all(|key| trie.insert(&key, key).is_none()));
        assert!(keys().all(|key| trie.remove(&key) == Some(key)));
        assert_eq!(trie.iter().count(), 0);
    }
}
