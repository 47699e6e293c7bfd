//! The subscription trie, from ten prefixes to a million.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::{BenchmarkId, Criterion};
use zmtp_core::Trie;

const COUNTS: [u32; 3] = [10, 1000, 1_000_000];

/// All differ, since the factor is odd.
fn prefix(n: u32) -> String {
    format!("hosts/{:08x}/", n.wrapping_mul(0x9e37_79b9))
}

fn trie(count: u32) -> Trie<u32> {
    let mut trie = Trie::new();
    for n in 0..count {
        trie.insert(prefix(n).as_bytes(), n);
    }
    trie
}

pub(crate) fn longest_match(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("trie");
    for count in COUNTS {
        let trie = LazyCell::new(|| trie(count));
        for (name, first) in [("hit", 0), ("miss", count)] {
            let topic = |n| prefix(first + n % count) + "disk full";
            let topics: Vec<_> = (0..1000).map(topic).collect();
            group.bench_function(BenchmarkId::new(name, count), |bencher| {
                let (trie, mut topics) = (&*trie, topics.iter().cycle());
                bencher.iter(|| topics.next().map(|topic| trie.longest_match(topic.as_bytes())));
            });
        }
    }
}

pub(crate) fn insert_and_remove(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("trie");
    for count in COUNTS {
        let (mut built, new) = (None, prefix(count));
        group.bench_function(BenchmarkId::new("insert+remove", count), |bencher| {
            let trie = built.get_or_insert_with(|| trie(count));
            bencher.iter(|| {
                trie.insert(black_box(new.as_bytes()), count);
                trie.remove(black_box(new.as_bytes()))
            });
        });
    }
}
