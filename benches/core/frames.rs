//! A batch of messages from bytes and to bytes, beside omq-proto.

use std::collections::VecDeque;
use std::hint::black_box;
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use criterion::{BenchmarkId, Criterion, Throughput};
use omq_proto::message::MAX_INLINE_MESSAGE;
use omq_proto::proto::{self as omq, ConnectionConfig, Role};
use zmtp_core::Messages;
use zmtp_core::mechanism::Mechanism;
use zmtp_core::wire::frame;

use crate::handshake;

const BATCH: usize = 256;
const OURS: &str = "zmtp-core";
const OMQ: &str = "omq-proto";

/// The greeting and READY of a ZMTP 3.1 PUSH socket.
const PUSH_HANDSHAKE: [&[u8]; 3] = [
    b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x01NULL",
    &[0; 48],
    b"\x04\x1a\x05READY\x0bSocket-Type\0\0\0\x04PUSH",
];

type Frames = Vec<&'static [u8]>;

/// Batches by name. From 256 bytes a frame has the long header.
fn batches() -> [(&'static str, Vec<Frames>); 5] {
    let body = |len: usize| &[b'x'; 300][..len];
    let batch = |message: &dyn Fn(usize) -> Frames| (0..BATCH).map(message).collect();
    [
        ("16", batch(&|_| vec![body(16)])),
        ("64", batch(&|_| vec![body(64)])),
        ("16-to-64", batch(&|n| vec![body(16 + n * n * 31 % 49)])),
        ("300", batch(&|_| vec![body(300)])),
        ("topic+100", batch(&|_| vec![body(13), body(100)])),
    ]
}

fn encode(wire: &mut Vec<u8>, batch: &[Frames]) {
    wire.clear();
    batch.iter().for_each(|message| frame::put_message(wire, message));
}

pub(crate) fn parse(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("parse");
    group.throughput(Throughput::Elements(BATCH as u64));
    for (name, batch) in batches() {
        let mut wire = Vec::new();
        encode(&mut wire, &batch);

        let [_, mut pull] =
            handshake::connect(&handshake::configs(Mechanism::Null, Mechanism::Null));
        let now = Instant::now();
        group.bench_function(BenchmarkId::new(OURS, name), |bencher| {
            bencher.iter(|| {
                let decoded = pull.handle_input(black_box(&mut wire), now);
                assert_eq!(decoded.messages, BATCH);
                for message in Messages::new(&wire[..decoded.whole]) {
                    black_box(message.first());
                }
            });
        });

        // Static bytes spare it a reference count.
        let (wire, mut messages) = (&*wire.leak(), VecDeque::new());
        let mut pull =
            omq::Connection::new(ConnectionConfig::new(Role::Server, omq::SocketType::Pull));
        pull.handle_input(PUSH_HANDSHAKE.concat().into()).unwrap();
        group.bench_function(BenchmarkId::new(OMQ, name), |bencher| {
            bencher.iter(|| {
                pull.handle_input(Bytes::from_static(black_box(wire))).unwrap();
                pull.swap_messages(&mut messages);
                assert_eq!(messages.len(), BATCH);
                for message in &messages {
                    black_box(message.part_slice(0));
                }
                messages.clear();
            });
        });
    }
}

pub(crate) fn emit(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("emit");
    group.throughput(Throughput::Elements(BATCH as u64));
    for (name, batch) in batches() {
        let mut wire = Vec::new();
        group.bench_function(BenchmarkId::new(OURS, name), |bencher| {
            bencher.iter(|| encode(black_box(&mut wire), &batch));
        });

        let (messages, mut theirs) =
            (Vec::from_iter(batch.iter().map(omq_message)), BytesMut::new());
        let encode_theirs = |wire: &mut BytesMut| {
            wire.clear();
            messages.iter().for_each(|message| omq::frame::encode_message_flat(message, wire));
        };
        encode(&mut wire, &batch);
        encode_theirs(&mut theirs);
        assert_eq!(theirs, wire);
        group.bench_function(BenchmarkId::new(OMQ, name), |bencher| {
            bencher.iter(|| encode_theirs(black_box(&mut theirs)));
        });
    }
}

/// Inline when it fits, and otherwise without a copy.
fn omq_message(frames: &Frames) -> omq_proto::Message {
    match frames[..] {
        [only] if only.len() <= MAX_INLINE_MESSAGE => omq_proto::Message::from_slice(only),
        [only] => omq_proto::Message::single(Bytes::from_static(only)),
        _ => omq_proto::Message::multipart(frames.iter().map(|frame| Bytes::from_static(frame))),
    }
}
