//! The trie and the subscriber table on top of it, against plain collections.
//!
//! Each line of the input is an operation, a peer and a prefix.
#![no_main]

use std::collections::{BTreeMap, BTreeSet};

use zmtp_core::{
    Limits, Trie,
    pattern::{Change, Subscribers, Subscription},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let steps: Vec<Step<'_>> = input
        .split(|&byte| byte == b'\n')
        .filter_map(<[u8]>::split_first_chunk)
        .map(|(&[operation, peer], prefix)| (operation % 4, peer % 4, prefix))
        .take(200)
        .collect();
    trie(&steps);
    subscribers(&steps);
});

type Step<'a> = (u8, u8, &'a [u8]);

fn trie(steps: &[Step<'_>]) {
    let (mut trie, mut model) = (Trie::new(), BTreeMap::new());
    for &(operation, value, key) in steps {
        match operation {
            0 => assert_eq!(trie.insert(key, value), model.insert(key.to_vec(), value)),
            1 => assert_eq!(trie.remove(key), model.remove(key)),
            _ => assert_eq!(trie.get(key), model.get(key)),
        }
        let longest = model.iter().rfind(|(prefix, _)| key.starts_with(prefix));
        assert_eq!(trie.longest_match(key), longest.map(|(prefix, value)| (prefix.len(), value)));
    }
    let stored: BTreeMap<_, _> = trie.iter().map(|(prefix, &value)| (prefix, value)).collect();
    assert_eq!(stored, model);
}

fn subscribers(steps: &[Step<'_>]) {
    let (mut table, mut model) = (Subscribers::default(), BTreeSet::new());
    for &(operation, peer, key) in steps {
        let is_shared = model.iter().any(|&(holder, held)| holder != peer && held == key);
        let mut check = |subscription, has_effect| {
            let expected = match (has_effect, is_shared) {
                (false, _) => Change::Nothing,
                (true, true) => Change::Holder,
                (true, false) => Change::Prefix,
            };
            assert_eq!(table.apply(peer, subscription, &Limits::default()), Ok(expected));
        };
        match operation {
            0 => check(Subscription::Subscribe(key), model.insert((peer, key))),
            1 => check(Subscription::Cancel(key), model.remove(&(peer, key))),
            2 => {
                let mut left = model.iter().filter(|(holder, _)| *holder == peer).count();
                table.remove_peer(peer, |cancel, _| {
                    assert!(model.iter().any(|&held| held == (peer, cancel.prefix())));
                    left -= 1;
                });
                assert_eq!(left, 0);
                model.retain(|(holder, _)| *holder != peer);
            }
            _ => {}
        }
        let mut members = Vec::new();
        if let Some(audience) = table.audience(key) {
            table.members(audience, &mut members);
        }
        let wanting = model.iter().filter(|(_, prefix)| key.starts_with(prefix));
        let mut expected: Vec<u8> = wanting.map(|(holder, _)| *holder).collect();
        expected.dedup();
        assert_eq!(members, expected);
    }
}
