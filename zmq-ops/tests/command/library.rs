//! What only the library offers.

use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zmq_ops::{
    BoxError, Context, Encoding, Error, Events, Format, Sink, SinkBuilder, Source, SourceBuilder,
    Stop,
};

use crate::harness::{ANY_PORT, vacant_endpoint, within_patience};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Reading {
    device: Option<String>,
}

fn pair(
    sink: impl FnOnce(SinkBuilder) -> SinkBuilder,
    source: impl FnOnce(SourceBuilder) -> SourceBuilder,
) -> (Sink, Source) {
    let context = Context::new().unwrap();
    let sink = sink(Sink::bind("inproc://feed").context(&context)).open().unwrap();
    (
        sink,
        source(Source::connect("inproc://feed").context(&context).read(Format::Json))
            .open()
            .unwrap(),
    )
}

#[test]
fn values_cross_inproc_with_their_topic() {
    within_patience(|| {
        let (mut sink, mut source) =
            pair(|sink| sink.topic("t/{device}".parse().unwrap()), |source| source);
        let reading = Reading { device: Some("pump".into()) };
        sink.send(&reading).unwrap();
        let event = source.recv().unwrap().unwrap();
        assert_eq!((event.topic(), event.bytes()), (&b"t/pump"[..], &br#"{"device":"pump"}"#[..]));
        assert_eq!(event.deserialize::<Reading>().unwrap(), reading);
    });
}

#[test]
fn a_bad_event_is_an_error_after_which_both_ends_go_on() {
    within_patience(|| {
        let (mut sink, mut source) =
            pair(|sink| sink.encoding(Encoding::Raw), |source| source.count(3));
        ["oops", r#"{"device":1}"#, "{}"].iter().for_each(|text| sink.send_bytes(text).unwrap());
        let found: Vec<_> = source.deserialized::<Reading>().collect();
        assert!(matches!(
            found[..],
            [Err(Error::Rejected(_)), Err(Error::Rejected(_)), Ok(Reading { device: None })]
        ));

        let (mut sink, _source) = pair(|sink| sink, |source| source);
        assert!(matches!(sink.send_bytes("{"), Err(Error::Rejected(_))));
        sink.send(&1).unwrap();
        let totals = sink.close().unwrap();
        assert_eq!((totals.events, totals.rejected), (1, 1));
    });
}

#[test]
fn a_parser_of_ones_own_is_all_or_nothing() {
    within_patience(|| {
        let numbers = |payload: &[u8], events: &mut Events| -> Result<(), BoxError> {
            str::from_utf8(payload)?
                .split(';')
                .try_for_each(|part| Ok(events.push(&part.parse::<u8>()?)?))
        };
        let (mut sink, mut source) =
            pair(|sink| sink.encoding(Encoding::Raw), |source| source.parser(numbers).count(3));
        ["1;2", "3;x"].iter().for_each(|text| sink.send_bytes(text).unwrap());
        let mut printed = Vec::new();
        source.write_to(&mut printed).unwrap();
        assert_eq!(
            String::from_utf8(printed).unwrap(),
            "1\n2\n{\"error\":\"invalid digit found in string\",\"message\":\"Mzt4\"}\n"
        );
    });
}

#[test]
fn a_batch_needs_no_further_call_and_survives_a_drop() {
    within_patience(|| {
        let (mut sink, mut source) =
            pair(|sink| sink.batch(usize::MAX), |source| source.read(Format::Raw));
        sink.send(&1).unwrap();
        assert_eq!(source.recv().unwrap().unwrap().bytes(), b"[1]");
        sink.send(&2).unwrap();
        drop(sink);
        assert_eq!(source.recv().unwrap().unwrap().bytes(), b"[2]");
    });
}

#[test]
fn another_thread_stops_either_end() {
    within_patience(|| {
        let stop = Stop::new();
        let mut source = Source::bind(ANY_PORT).stop_on(&stop).open().unwrap();
        let [mut sink, mut pumped] =
            [(); 2].map(|()| Sink::bind(ANY_PORT).stop_on(&stop).open().unwrap());
        let (idle, _writer) = std::io::pipe().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| assert!(source.recv().unwrap().is_none()));
            scope.spawn(|| assert!(matches!(sink.send(&1), Err(Error::Stopped))));
            scope.spawn(|| pumped.send_from(idle).unwrap());
            stop.stop();
        });
        assert!(
            [source.close(), sink.close(), pumped.close()]
                .into_iter()
                .all(|totals| totals.unwrap().is_clean())
        );
    });
}

#[test]
fn a_quiet_feed_times_out_well_and_an_unreached_one_fails_once() {
    within_patience(|| {
        let soon = Duration::from_millis(10);
        let (mut sink, mut source) = pair(
            |sink| sink.topic("other".parse().unwrap()),
            |source| source.prefix("wanted").timeout(soon),
        );
        // This returns once the subscription has arrived.
        sink.send(&1).unwrap();
        assert!(source.recv().unwrap().is_none());

        let (_vacant, endpoint) = vacant_endpoint();
        let mut source = Source::connect(endpoint).timeout(soon).open().unwrap();
        let found: Vec<_> = source.deserialized::<Reading>().collect();
        assert!(matches!(found[..], [Err(Error::NeverConnected { .. })]));
    });
}
