//! Input as people save it.

use crate::harness::*;

const CLEAN: &[&[&str]] = &[&[r#"{"a":1,"s":"é x"}"#], &[r#"{"a":[{"b":2}]}"#]];
const NDJSON: &str = "{\"a\":1,\"s\":\"é x\"}\n{\"a\":[{\"b\":2}]}\n";
const INDENTED: &str =
    "{\n  \"a\": 1,\n  \"s\": \"é x\"\n}\n{\n  \"a\": [\n    {\n      \"b\": 2\n    }\n  ]\n}\n";

#[test]
fn every_way_of_saving_gives_the_same_messages() {
    let scratch = Scratch::new();
    let files: [Vec<u8>; 12] = [
        NDJSON.into(),
        INDENTED.into(),
        NDJSON.trim_end().into(),
        NDJSON.replace('\n', ",\n").into(),
        format!("[\n{}]\n", NDJSON.replace('\n', ",\n")).into(),
        NDJSON.replace('\n', "\r\n\r\n").into(),
        INDENTED.replace('\n', "\r").into(),
        format!("\u{feff}{NDJSON}").into(),
        NDJSON.replace("\n{", "\n\u{feff}{").into(),
        utf16(&INDENTED.replace('\n', "\r\n")),
        format!("[{}]", NDJSON.replacen('\n', ",", 1).trim_end()).into(),
        format!("[\n{}]\n", INDENTED.replace("}\n{", "},\n{")).into(),
    ];
    for contents in files {
        sends(&["--input", &scratch.file("events.json", &contents)], "", CLEAN).ends(0);
        sends(&[], contents, CLEAN).ends(0);
    }
}

#[test]
fn a_cut_line_does_not_swallow_the_next() {
    for cut in ["{\"a\":", "{\"a\":\"x", "{\"a\":[1,", "{", "not json", "404 not found"] {
        let input = NDJSON.replacen('\n', &format!("\r\n{cut}\r\n"), 1);
        sends(&[], input, CLEAN).ends(3).said("line 2: record rejected").said("1 rejected");
    }
}

#[test]
fn a_label_in_brackets_is_not_an_array() {
    for stray in ["[INFO] up", "[1234] up", "[    0.52] usb 1", "[2025-03-07 09:15:02,123] up"] {
        let input = NDJSON.replacen('\n', &format!("\n{stray}\n"), 1);
        sends(&[], input, CLEAN).ends(3).said("line 2: record rejected").said("1 rejected");
    }
    sends(&[], "[1] [2]\u{feff}[3] \n[4]", &[&["1"], &["2"], &["3"], &["4"]]).ends(0);
}

#[test]
fn the_parts_of_a_bad_indented_record_are_not_sent() {
    let input = INDENTED.replace("\"a\": [", "\"a\": x[") + NDJSON;
    sends(&[], input, &[CLEAN[0], CLEAN[0], CLEAN[1]])
        .ends(3)
        .said("line 5: record rejected")
        .said("lines 6 to 11: skipped");
}

#[test]
fn a_bad_element_costs_only_itself() {
    for input in [
        "[{\"a\":1},{\"a\":x,\"b\":[{},\"]\"]},{\"a\":3}]",
        "[\n  {\"a\":1},\n  {\"a\":\"x\n  {\"a\":3}\n]\n",
    ] {
        sends(&[], input, &[&[r#"{"a":1}"#], &[r#"{"a":3}"#]]).ends(3).said("1 rejected");
    }
}

#[test]
fn a_bad_value_does_not_take_the_rest_of_its_line() {
    for bad in [r#"{"a":x}"#, r#"{"a":x,"b":[{},"}\"{"]},"#, "oops", "}", r#""b":{"c":1}}"#] {
        let input = format!("{{\"a\":1}} {bad} {{\"a\":3}}\n");
        sends(&[], input, &[&[r#"{"a":1}"#], &[r#"{"a":3}"#]]).ends(3).said(", 1 rejected");
    }
    sends(&[], "{bad}{}{bad} [1]", &[&["{}"], &["1"]]).ends(3).said(", 2 rejected");
}

#[test]
fn json_within_a_line_of_text_is_no_event() {
    sends(&[], "4,\nINFO got {\"a\":1}\n{}\n1,2,3\n", &[&["4"], &["{}"]])
        .ends(3)
        .said(", 2 rejected");
}

#[test]
fn utf16_without_its_mark_is_named() {
    let (scratch, cause) = (Scratch::new(), "UTF-16 without a byte-order mark");
    let unmarked = |text| utf16(text).split_off(2);
    let big_endian = NDJSON.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for input in [unmarked(NDJSON), unmarked(INDENTED), big_endian] {
        sends(&[], input, &[]).ends(3).said(cause);
    }
    ops(&["run", &scratch.file("rule.json", unmarked("{}"))]).exit().ends(2).said(cause);
    let passwords = scratch.file("passwords", unmarked("ann=horse"));
    ops(&["accept", ANY_PORT, "--plain-passwords", &passwords]).exit().ends(1).said(cause);
}

#[test]
fn a_cut_array_is_reported() {
    sends(&[], "[{},\n{}", &[&["{}"], &["{}"]])
        .ends(3)
        .said("line 2: record rejected: expected `]`");
}

#[test]
fn bytes_that_are_not_utf8_are_named() {
    sends(&[], b"{\"a\":\"caf\xe9\"}\n{}", &[&["{}"]])
        .ends(3)
        .said("line 1: record rejected: the text is not UTF-8");
}

#[test]
fn what_only_looks_like_json_is_named() {
    sends(&[], "// export\n{\"a\":NaN}\n{\"a\":1,}\n{}", &[&["{}"]])
        .ends(3)
        .said("no comments")
        .said("NaN")
        .said("last comma");
}

#[test]
fn nesting_has_a_stated_limit() {
    let nested = |depth| "{\"a\":".repeat(depth) + "1" + &"}".repeat(depth);
    let input = format!("{}\n{}\n", nested(513), nested(512));
    sends(&[], input, &[&[&nested(512)]])
        .ends(3)
        .said("line 1: record rejected: nested more than 512 levels");
}

#[test]
fn a_record_beyond_the_limit_on_size_costs_only_itself() {
    let (mut serve, peer) = publisher(&[]);
    serve.write("{\"a\":\"");
    let mebibyte = vec![b'x'; 1 << 20];
    (0..256).for_each(|_| serve.write(&mebibyte));
    serve.says("line 1: record rejected: the record is longer than 256 MiB");
    delivers(serve, &peer, "\"}\n{}", &[&["{}"]]).ends(3);
}

#[test]
fn a_line_beyond_the_limit_on_size_costs_only_itself() {
    let (mut serve, peer) = publisher(&["--encoding", "raw"]);
    let mebibyte = vec![b'x'; 1 << 20];
    (0..257).for_each(|_| serve.write(&mebibyte));
    serve.says("line 1: record rejected: the record is longer than 256 MiB");
    delivers(serve, &peer, "x\nnext", &[&["next"]]).ends(3);
}
