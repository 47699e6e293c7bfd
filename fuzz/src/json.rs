//! What the JSON of `zmq-ops` is held against.

use serde::de::IgnoredAny;

/// Whether `bytes` are one JSON value, in the opinion of `serde_json`.
pub fn is_valid(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// Whether `bytes` are sure to be within the limit on nesting, which [`is_valid`] does not have.
pub fn is_shallow(bytes: &[u8]) -> bool {
    bytes.iter().filter(|byte| b"[{".contains(byte)).count() <= zmq_ops::MAX_DEPTH
}

/// Valid JSON without the white space between its tokens.
pub fn compact(json: &[u8]) -> Vec<u8> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let keep = |byte: &u8| {
        is_quoted ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        is_quoted || !byte.is_ascii_whitespace()
    };
    json.iter().copied().filter(keep).collect()
}

/// Checks that if `input` is one value, `events` are that value or else its elements.
pub fn assert_passed_through(input: &[u8], events: &[&[u8]]) {
    if is_valid(input) && is_shallow(input) {
        let value = compact(input);
        let expected = match &value[..] {
            [b'[', elements @ .., b']'] => elements,
            other => other,
        };
        assert_eq!(events.join(&b','), expected);
    }
}
