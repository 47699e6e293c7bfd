//! Templates: any template on any event ends in text or an error, and no event breaks out of JSON.
//!
//! The input is an event on one line, and then a template.
#![no_main]

use std::sync::LazyLock;

use serde_json::Value;
use zmq_ops::Template;
use zmtp_fuzz::json;

const SOURCE: &str = r#"{"quoted":"{{.a}}","bare":{{.a}},"all":{{json .}},
    "printed":{{printf `{"a":"%v"}` .a}}}"#;
static FIXED: LazyLock<Template> = LazyLock::new(|| SOURCE.parse().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let (event, source) = text.split_once('\n').unwrap_or((&text, ""));
    if let Ok(template) = source.parse::<Template>() {
        for result in [template.render(event.as_bytes()), template.render_data(event.as_bytes())] {
            assert!(str::from_utf8(&result.unwrap_or_default()).is_ok());
        }
    }
    stays_inside(event.as_bytes());
});

fn stays_inside(event: &[u8]) {
    let Ok(rendered) = FIXED.render_data(event) else {
        return assert!(!json::is_valid(event) || !json::is_shallow(event));
    };
    assert!(json::is_valid(&rendered));
    // A `Value` cannot hold all that is valid, such as half a surrogate pair.
    let parse = serde_json::from_slice::<Value>;
    if let (Ok(event), Ok(rendered)) = (parse(event), parse(&rendered)) {
        assert_eq!((rendered.as_object().unwrap().len(), &rendered["all"]), (4, &event));
        assert_eq!(rendered["printed"], serde_json::json!({"a": rendered["quoted"]}));
        assert!(!event["a"].is_string() || rendered["quoted"] == event["a"]);
    }
}
