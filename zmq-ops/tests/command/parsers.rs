//! The parsers against serde_json, and against any way of cutting their input.

use std::io::Read;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use zmq_ops::input::{Item, Records};
use zmq_ops::{Events, Format, Parser, Template};

/// Gives at most so many bytes a read.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

fn items(mut records: Records<impl Read>) -> Vec<Result<(u64, Vec<u8>), String>> {
    let mut items = Vec::new();
    while records.fill().unwrap() {
        records.drain(|item| {
            items.push(match item {
                Item::Record(record) => Ok((record.line, record.bytes().to_vec())),
                other => Err(format!("{other:?}")),
            });
        });
    }
    items
}

fn parse(mut format: Format, payload: &str) -> Option<Vec<Value>> {
    let mut events = Events::default();
    format.parse(payload.as_bytes(), &mut events).ok()?;
    events
        .iter()
        .map(|event| (!event.is_error()).then(|| serde_json::from_slice(event.bytes()).unwrap()))
        .collect()
}

fn value() -> impl Strategy<Value = Value> {
    let text = || {
        prop::collection::vec(any::<char>(), 0..90)
            .prop_map(String::from_iter)
            .boxed()
            .prop_union("[a-z ]{0,200}".boxed())
    };
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

/// Text made of these pieces in any order.
fn soup(pieces: &'static [&str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

const JSON: &[&str] = &[
    "{", "}", "[", "]", ",", ":", "\"", "\"a\"", "{\"k\":", "\\", "\\u00e9", "\\n", "0", "12", "-",
    ".", "e", "+", "true", "nul", "é", " ", "\t", "\n", "\r",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_scanner_accepts_what_serde_json_accepts(text in soup(JSON, 7)) {
        let ours = Template::literal("").render(text.as_bytes());
        prop_assert_eq!(ours.is_ok(), serde_json::from_str::<IgnoredAny>(&text).is_ok());
    }

    #[test]
    fn indented_values_come_out_compact_at_any_read_size(value in value(), size in 1..70_usize) {
        let text = format!("{:#}", json!([value]));
        prop_assert_eq!(items(Records::json(Trickle(text.as_bytes(), size))), [Ok((2, value.to_string().into_bytes()))]);
        prop_assert_eq!(parse(Format::Json, &text), Some(vec![value]));
    }

    #[test]
    fn bad_input_reads_the_same_at_any_read_size(text in soup(JSON, 40), size in 1..5_usize) {
        let bytes = text.as_bytes();
        prop_assert_eq!(items(Records::json(Trickle(bytes, size))), items(Records::json(bytes)));
        prop_assert_eq!(items(Records::lines(Trickle(bytes, size))), items(Records::lines(bytes)));
    }

    #[test]
    fn a_field_survives_a_json_template(before in value(), value in value()) {
        let template: Template = r#"{"top":{{json .v}},"deep":{{json .w.v}},"quoted":"{{json .v}}","bare":{{.v}}}"#.parse().unwrap();
        let event = format!("{:#}", json!({"a": before, "v": value, "w": {"a": before, "v": value}}));
        let result: Value = serde_json::from_slice(&template.render_data(event.as_bytes()).unwrap()).unwrap();
        prop_assert_eq!(result.as_object().unwrap().len(), 4);
        prop_assert_eq!([&result["top"], &result["deep"]], [&value; 2]);
        prop_assert_eq!(serde_json::from_str::<Value>(result["quoted"].as_str().unwrap()).unwrap(), value);
    }

    #[test]
    fn no_template_panics(text in soup(&[
        "{{", "}}", "{{end}}", "{{else}}", "{{if .a}}", "{{range $k, $v := .}}", "{{-", "-}}", " ", ".", ".a", "$v", ":=", "=", "(", ")", "|", ",",
        "if", "else", "with", "define", "printf ", "index ", "\"%5.2f\"", "\"", "`", "'", "/*", "1e999", "0x", "-1", "é", "{", "}", "\\",
    ], 9)) {
        if let Ok(template) = text.parse::<Template>() {
            _ = template.render_data(br#"{"a":[1,{"a":"x"}]}"#);
        }
    }

    #[test]
    fn any_text_is_syslog_of_some_kind(text in soup(&[
        "<13>", "<13>1 - h a p m ", "<", "Mar  7 09:15:02", "2025-03-07T09:15:02", "[id ", "k=\"", "\"", "\\", "]", "[", ":", " ", "-", "é", "\n", ".5",
    ], 12)) {
        prop_assert_eq!(parse(Format::Syslog, &text).unwrap().is_empty(), text.trim().is_empty());
    }
}

#[test]
fn bsd_syslog_is_read_as_devices_write_it() {
    for (line, expected) in [
        (
            "<38>Mar  7 09:15:02 web1 just text",
            json!(["Mar  7 09:15:02", "web1", null, null, "just text"]),
        ),
        (
            "<38>Mar  7 09:15:02 sshd[8]: no host",
            json!(["Mar  7 09:15:02", null, "sshd", "8", "no host"]),
        ),
        (
            "<38>Mar 7 2025 09:15:02.123 fe80::1 a/b: x",
            json!(["Mar 7 2025 09:15:02.123", "fe80::1", "a/b", null, "x"]),
        ),
        (
            "2025-03-07T09:15:02+01:00 web1 cron[1]: ok",
            json!(["2025-03-07T09:15:02+01:00", "web1", "cron", "1", "ok"]),
        ),
        (
            "<38>Mar  7 09:15:02 web1 http://a b",
            json!(["Mar  7 09:15:02", "web1", null, null, "http://a b"]),
        ),
        ("<38>no time at all", json!([null, null, null, null, "no time at all"])),
    ] {
        let event = &parse(Format::Syslog, line).unwrap()[0];
        assert_eq!(
            json!(
                ["timestamp", "hostname", "app_name", "process_id", "content"]
                    .map(|key| &event[key])
            ),
            expected
        );
    }
    assert_eq!(parse(Format::Syslog, "<192>x").unwrap(), [json!({"syslog_message": "<192>x"})]);
}
