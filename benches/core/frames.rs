//! A batch of messages from bytes and to bytes.

use std::hint::black_box;
use std::time::Instant;

use criterion::{Criterion, Throughput};
use zmtp_core::Messages;
use zmtp_core::mechanism::Mechanism;
use zmtp_core::wire::frame;

use crate::handshake;

const BATCH: usize = 256;

/// The sizes of each message's frames. From 256 bytes a frame has the long header.
const SHAPES: [(&str, &[usize]); 5] =
    [("16", &[16]), ("64", &[64]), ("300", &[300]), ("1024", &[1024]), ("topic+100", &[13, 100])];

fn message(sizes: &[usize]) -> Vec<Vec<u8>> {
    sizes.iter().map(|&size| vec![b'x'; size]).collect()
}

fn put_batch(wire: &mut Vec<u8>, message: &[Vec<u8>]) {
    wire.clear();
    for _ in 0..BATCH {
        frame::put_message(wire, black_box(message));
    }
}

pub(crate) fn parse(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("parse");
    group.throughput(Throughput::Elements(BATCH as u64));
    for (name, sizes) in SHAPES {
        let mut wire = Vec::new();
        put_batch(&mut wire, &message(sizes));
        let [_, mut pull] =
            handshake::connect(&handshake::configs(Mechanism::Null, Mechanism::Null));
        let now = Instant::now();
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let decoded = pull.handle_input(black_box(&mut wire), now);
                assert_eq!(decoded.messages, BATCH);
                for message in Messages::new(&wire[..decoded.whole]) {
                    message.iter().for_each(|frame| _ = black_box(frame));
                }
            });
        });
    }
}

pub(crate) fn emit(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("emit");
    group.throughput(Throughput::Elements(BATCH as u64));
    for (name, sizes) in SHAPES {
        let (message, mut wire) = (message(sizes), Vec::new());
        group.bench_function(name, |bencher| {
            bencher.iter(|| put_batch(black_box(&mut wire), &message));
        });
    }
}
