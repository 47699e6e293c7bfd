//! The input of a sink: the same records however reads split it, and JSON passes unchanged.
//!
//! The first byte of the input is the size of each read.
#![no_main]

use std::io::{self, Read};

use zmq_ops::input::{Item, Records};
use zmtp_fuzz::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&size, file)) = input.split_first() else {
        return;
    };
    let whole = || Pieces(file, usize::MAX);
    let split = || Pieces(file, usize::from(size % 32) + 1);
    assert_eq!(read(Records::lines(whole())), read(Records::lines(split())));

    let items = read(Records::json(whole()));
    assert_eq!(items, read(Records::json(split())));
    assert!(items.is_sorted_by_key(|(line, _)| line));
    let records: Vec<&[u8]> = items.iter().filter_map(|(_, item)| item.as_deref().ok()).collect();
    assert!(
        records.iter().all(|record| json::is_valid(record) && json::compact(record) == *record)
    );
    json::assert_passed_through(file, &records);
});

struct Pieces<'a>(&'a [u8], usize);

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.1);
        self.0.read(&mut buffer[..len])
    }
}

/// Each record or complaint, with its line.
fn read(mut records: Records<Pieces<'_>>) -> Vec<(u64, Result<Vec<u8>, String>)> {
    let mut items = Vec::new();
    while records.fill().unwrap() {
        records.drain(|item| {
            items.push(match item {
                Item::Record(record) => (record.line, Ok(record.bytes().to_vec())),
                Item::Bad { line, fault } => (line, Err(fault.to_string())),
                Item::Skipped { first, last } => (first, Err(format!("skipped to {last}"))),
            });
        });
    }
    items
}
