//! The formats of a source, syslog among them: any payload gives one compact JSON value an event.
#![no_main]

use zmq_ops::{Events, Format, Parser};
use zmtp_fuzz::json;

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    for mut format in [Format::Blob, Format::Lines, Format::Json, Format::Ndjson, Format::Syslog] {
        let mut events = Events::default();
        let is_accepted = format.parse(payload, &mut events).is_ok();
        let texts: Vec<&[u8]> = events.iter().map(|event| event.bytes()).collect();
        assert!(texts.iter().all(|text| json::is_valid(text) && json::compact(text) == *text));
        match format {
            Format::Json => {
                assert!(is_accepted || !json::is_valid(payload) || !json::is_shallow(payload));
                json::assert_passed_through(payload, &texts);
            }
            Format::Ndjson if json::is_shallow(payload) => {
                each_line_is_judged_alone(payload, &events)
            }
            _ => assert!(is_accepted),
        }
    }
});

fn each_line_is_judged_alone(payload: &[u8], events: &Events) {
    let payload = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload);
    let expected = payload
        .split(|&byte| byte == b'\n')
        .filter(|line| !line.iter().all(|byte| b" \t\r".contains(byte)))
        .map(|line| json::is_valid(line).then(|| json::compact(line)));
    let found = events.iter().map(|event| (!event.is_error()).then(|| event.bytes().to_vec()));
    assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}
