//! Templates, through the command and, for the many small cases, through the library.

use zmq_ops::Template;

use crate::harness::*;

#[track_caller]
fn payload(template: &str, event: &str, expected: &str) -> Outcome {
    sends(&["--data-template", template], event, &[&[expected]]).ends(0)
}

#[test]
fn the_examples_of_the_manual_hold() {
    sends(&["--prefix", "{kind}/"], r#"{"kind":"alert"}"#, &[&[r#"alert/{"kind":"alert"}"#]])
        .ends(0);
    let event = r#"{"deviceId":"d1"}"#;
    sends(&["--topic", "telemetry/{{.deviceId}}"], event, &[&["telemetry/d1", event]]).ends(0);
    payload(
        r#"{"dev":"{{.deviceId}}","val":{{.pressure}},"time":{{.ts}}}"#,
        r#"{"deviceId":"d\"1","pressure":2.5,"ts":1700000000123}"#,
        r#"{"dev":"d\"1","val":2.5,"time":1700000000123}"#,
    );
    payload("{{if gt .temp 70}}hot{{else}}ok{{end}}", r#"{"temp":71.5}"#, "hot");
    let template = r#"[{{range $i, $r := .}}{{if $i}},{{end}}"{{$r.dev}}"{{end}}]"#;
    sends(
        &["--batch", "2", "--data-template", template],
        r#"[{"dev":"p1"},{"dev":"p2"}]"#,
        &[&[r#"["p1","p2"]"#]],
    )
    .ends(0);
}

#[test]
fn a_missing_field_is_sent_with_a_warning() {
    payload("{kind}/", "{}", "null/").said("warning: an event has no field \"kind\"");
    payload("{{.kind}}/", "{}", "<no value>/").said("no field \"kind\"");
    payload(r#"{"k":{{.kind}}}"#, "{}", r#"{"k":null}"#).said("no field \"kind\"");
    assert!(!payload(r#"{{.kind | default "none"}}"#, "{}", "none").log.contains("warning"));
}

#[test]
fn an_event_cannot_break_out_of_json() {
    let event = r#"{"s":"x\",\"admin\":true,\"y\":\"\n","n":"1,\"admin\":true","v":" [1, 2]","o":{"a":"b"}}"#;
    let template = r#"{"s":"{{.s}}","n":{{.n}},"v":{{.v}},"o":{{json .o}},"in":"\"{{.o}}"}"#;
    let expected = r#"{"s":"x\",\"admin\":true,\"y\":\"\n","n":"1,\"admin\":true","v":[1,2],"o":{"a":"b"},"in":"\"{\"a\":\"b\"}"}"#;
    payload(template, event, expected);
    payload(r#"{"s":"{s}"}"#, r#"{"s":"\""}"#, r#"{"s":"\""}"#);
    payload("[{{.s}}] disk [sda]", r#"{"s":"warn"}"#, "[warn] disk [sda]");
}

#[test]
fn nor_out_of_json_in_a_branch_or_on_several_lines() {
    let event = r#"{"v":"a\",\"admin\":\"1"}"#;
    for (template, before) in [
        (r#"{{if .no}}none{{else}}{"v":"{{.v}}"}{{end}}"#, ""),
        (r#"{{if .v}}{"v":"{{.v}}"}{{end}}{{if .no}}{"w":1}{{end}}"#, ""),
        (r#"{"v":"{{.v}}"{{if .no}},"x":1}{{end}}{{if not .no}}}{{end}}"#, ""),
        ("{\"index\":{}}\n{\"v\":\"{{.v}}\"}", "{\"index\":{}}\n"),
    ] {
        payload(template, event, &format!("{before}{event}"));
    }
}

#[track_caller]
fn renders(template: &str, event: &str, expected: &str) {
    let rendered = template.parse::<Template>().unwrap().render_data(event.as_bytes()).unwrap();
    assert_eq!(String::from_utf8(rendered).unwrap(), expected, "{template}");
}

#[test]
fn nor_out_of_json_that_printf_builds() {
    let event = r#"{"v":"a\",\"admin\":\"1"}"#;
    let nested = format!(r#"{{"o":{event}}}"#);
    renders(r#"{{printf `{"v":"%s"}` .v}}"#, event, event);
    renders(r#"{{printf `{"v":%v}` .v}}"#, event, event);
    renders(r#"{{printf `{"v":%q}` .v}}"#, event, event);
    renders(r#"{"v":"{{printf "%s" .v}}"}"#, event, event);
    renders(r#"{"v":{{printf "%s" .v}}}"#, event, event);
    renders(r#"{"o":{{printf `{"v":"%s"}` .v}}}"#, event, &nested);
    renders(r#"{{$o := printf `{"v":"%s"}` .v}}{"o":{{$o}}}"#, event, &nested);
    renders(r#"{{printf "[%s,%.1f]" .v 2}}"#, r#"{"v":"0,1"}"#, r#"["0,1",2.0]"#);
}

#[test]
fn prose_in_brackets_is_not_json() {
    let event = r#"{"l":"warn","m":"a,b"}"#;
    renders("[{{.l}}: {{.m}}]", event, "[warn: a,b]");
    renders("[{l} {m}]", event, "[warn a,b]");
    renders("[level {{.l}}]", event, "[level warn]");
    renders(r#"{{printf "[%s: %s]" .l .m}}"#, event, "[warn: a,b]");
    renders("[{{.l}}, {{.m}}, null]", event, r#"["warn", "a,b", null]"#);
    renders(
        "[{{range $i, $v := .}}{{if $i}},{{end}}{{$v}}{{end}}]",
        r#"["a,b",1]"#,
        r#"["a,b",1]"#,
    );
}

#[test]
fn an_event_that_a_template_cannot_use_costs_only_itself() {
    let flags = ["--data-template", "{{div 6 .n}}"];
    sends(&flags, "{\"n\":0}\n{\"n\":2}", &[&["3"]])
        .ends(3)
        .said("line 1: record rejected: div: overflow or division by zero");
}

#[test]
fn a_bad_template_is_refused_at_the_start_with_its_position() {
    for (template, error) in [
        ("a/{{shout .x}}", "line 1, column 5: unknown function `shout`"),
        ("a\n{{if .x}}", "line 2"),
        ("{{range .}}{{if .x}}a{{end}}", "needs exactly one `{{end}}`"),
        ("a{{end}}b", "end"),
        ("a{{else}}b", "line 1"),
        ("{{if .x}}a{{else}}b{{else}}c{{end}}", "line 1"),
        ("{{upper}}", "`upper` takes 1 argument(s), not 0"),
        ("{{$x}}", "unknown variable `$x`"),
        ("{{range .}}{{break}}{{end}}", "not supported"),
        (r#"{{template "t"}}"#, "not supported"),
    ] {
        ops(&["serve", ANY_PORT, "--topic", template]).exit().ends(2).said(error);
    }
}

const EVENT: &str = r#"{"s":" Hi ","n":7,"f":1.50,"big":123456789012345678901234567890,"zero":0.0,"nil":null,"e":[],
    "list":["a",2,{"b":true}],"o":{"z":1,"a":{"b":"deep"}},"odd key":"\u00e9\ud83d\ude00\ud800","e\u0073c":1,"d":1,"d":2}"#;

#[test]
fn syntax_and_functions_work_as_in_go() {
    let cases = [
        ("{o.a.b} {n}{f} {nil} {} {1} {a b} {\"x\":{n}}", "deep 71.50 null {} {1} {a b} {\"x\":7}"),
        (
            "{{.big}} {{.f}} {{.list}} {{.esc}} {{.d}}",
            r#"123456789012345678901234567890 1.50 ["a",2,{"b":true}] 1 2"#,
        ),
        (
            r#"{{index . "odd key"}} {{index .list 2 "b"}} {{(index .list 2).b}} {{index . 0 "n"}}"#,
            "é😀\u{fffd} true true 7",
        ),
        (
            "{{range $v := .list}}{{$v}};{{end}}{{range .e}}x{{else}}empty{{end}}",
            r#"a;2;{"b":true};empty"#,
        ),
        ("a {{- /* note */ -}} b {{- .n -}} c", "ab7c"),
        ("{{if .zero}}a{{else if .absent}}b{{else if .list}}c{{end}}", "c"),
        ("{{with .o.a}}{{.b}}{{$.n}}{{end}}{{with .nil}}x{{else}}y{{end}}", "deep7y"),
        ("{{range $k, $v := .o}}{{$k}},{{end}}{{range .absent}}x{{else}}none{{end}}", "a,z,none"),
        (
            "{{$t := 0}}{{range $n, $_ := .list}}{{$t = add $t $n}}{{end}}{{$t}}{{if 1}}{{$t := 9}}{{end}}{{$t}}",
            "33",
        ),
        (
            r#"{{eq .f 1.5}} {{eq .n 1 7.0}} {{ne .n "7"}} {{lt "a" "b"}} {{le .n 7}} {{ge .f 2}} {{eq .absent "x"}}"#,
            "true true true true true false false",
        ),
        (
            "{{gt .big 1}} {{and .absent (gt .absent 1) | not}} {{or .nil .n}} {{len .list}} {{len .o}}",
            "true true 7 3 2",
        ),
        (
            r#"{{printf "%05d|%-4s|%.1f|%q|%x|%+d|%v|%8.3f|%%" .n "ab" .f .s 255 .n .f -1.5}}"#,
            r#"00007|ab  |1.5|" Hi "|ff|+7|1.50|  -1.500|%"#,
        ),
        (
            "{{json .s}} {{toJson .o.a}} {{base64 .n}} {{b64enc .s}} {{.s | b64enc | b64dec}}",
            r#"" Hi " {"b":"deep"} Nw== IEhpIA==  Hi "#,
        ),
        (
            r#"{{.s | trim | upper}} {{lower .s}} {{trimPrefix " H" .s}} {{trimSuffix "i " .s}}"#,
            "HI  hi  i   H",
        ),
        (
            r#"{{replace " " "_" .s}} {{join "+" .list}} {{default 5 .zero}} {{default 5 .n}}"#,
            r#"_Hi_ a+2+{"b":true} 5 7"#,
        ),
        (
            "{{add .big 1}} {{sub .n 9}} {{mul .f 2}} {{div .n 2}} {{div .n 2.0}} {{div (mul .f 2) 2}}",
            "123456789012345678901234567891 -2 3 3 3.5 1.5",
        ),
    ];
    let (templates, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    for (template, expected) in templates.iter().zip(&expected) {
        let rendered = template.parse::<Template>().unwrap().render(EVENT.as_bytes()).unwrap();
        assert_eq!(String::from_utf8(rendered).unwrap(), *expected, "{template}");
    }
    payload(&templates[1..].join("|"), EVENT, &expected[1..].join("|"));
}

#[test]
fn a_template_fails_rather_than_guess_or_run_away() {
    for (template, error) in [
        ("{{gt .s 1}}", "gt: cannot compare a string with a number"),
        ("{{gt .absent 1}}", "the missing field \"absent\""),
        (r#"{{printf "%d" .f}}"#, "whole number"),
        (r#"{{printf "%9999999d" 1}}"#, "width"),
        (r#"{{printf "%b" 1}}"#, "no verb 'b'"),
        (&("{{range $.list}}".repeat(13) + &"{{end}}".repeat(13)), "too many turns"),
        ("{{range .n}}{{end}}", "cannot range over a number"),
        (r#"{"a":"\{{.s}}"}"#, "backslash"),
    ] {
        let found = template
            .parse::<Template>()
            .unwrap()
            .render_data(EVENT.as_bytes())
            .unwrap_err()
            .to_string();
        assert!(found.contains(error), "{template}: {found}");
    }
}
