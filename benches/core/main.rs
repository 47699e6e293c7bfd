//! criterion benchmarks of zmtp-core: `cargo bench -p benches`.

mod frames;
mod handshake;
mod trie;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    frames::parse(&mut criterion);
    frames::emit(&mut criterion);
    handshake::both_sides(&mut criterion);
    trie::longest_match(&mut criterion);
    trie::insert_and_remove(&mut criterion);
    criterion.final_summary();
}
