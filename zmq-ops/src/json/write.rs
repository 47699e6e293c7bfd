//! Appends JSON to a buffer.

use super::Json;
use super::special::{Specials, is_plain};
use super::view::string_end;

/// Appends `text` in quotes.
#[inline]
pub(crate) fn string(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    escaped(out, text);
    out.push(b'"');
}

/// Appends `text` as the inside of a string.
#[inline]
pub(crate) fn escaped(out: &mut Vec<u8>, text: &str) {
    if text.len() <= 16 && is_plain(text) {
        out.extend_from_slice(text.as_bytes())
    } else {
        escape(out, text.as_bytes())
    }
}

fn escape(out: &mut Vec<u8>, bytes: &[u8]) {
    let (mut at, mut specials) = (0, Specials::new(bytes));
    loop {
        let end = specials.next(at);
        match bytes[at..].first_chunk::<16>() {
            // A copy of a fixed size needs no call.
            Some(chunk) if end - at <= 16 => {
                out.extend_from_slice(chunk);
                out.truncate(out.len() - 16 + (end - at));
            }
            _ => out.extend_from_slice(&bytes[at..end]),
        }
        match bytes.get(end) {
            None => return,
            Some(&byte @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', byte]),
            Some(b'\n') => out.extend_from_slice(b"\\n"),
            Some(b'\r') => out.extend_from_slice(b"\\r"),
            Some(b'\t') => out.extend_from_slice(b"\\t"),
            Some(&byte) => {
                let low = b"0123456789abcdef"[usize::from(byte & 15)];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), low]);
            }
        }
        at = end + 1;
    }
}

/// Appends `bytes` as a string of base64.
pub(crate) fn base64(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    base64_simd::STANDARD.encode_append(bytes, out);
    out.push(b'"');
}

/// Appends `,"topic":…`, or `,"topic_base64":…` for a topic that is not UTF-8.
pub(crate) fn topic(out: &mut Vec<u8>, topic: &[u8]) {
    if let Ok(text) = str::from_utf8(topic) {
        out.extend_from_slice(br#","topic":"#);
        string(out, text);
    } else {
        out.extend_from_slice(br#","topic_base64":"#);
        base64(out, topic);
    }
}

/// Appends `json` indented by two spaces, or stops short once `out` is longer than `limit`.
pub(crate) fn indented(out: &mut Vec<u8>, json: Json<'_>, limit: usize) {
    let bytes = json.text.as_bytes();
    let new_line = |out: &mut Vec<u8>, depth: usize| {
        out.push(b'\n');
        out.resize(out.len() + 2 * depth, b' ');
    };
    let (mut at, mut depth, mut specials) = (0, 0, Specials::new(bytes));
    while at < bytes.len() && out.len() <= limit {
        let byte = bytes[at];
        let mut end = at + 1;
        match byte {
            b'"' => {
                end = string_end(bytes, &mut specials, at);
                out.extend_from_slice(&bytes[at..end]);
            }
            b'{' | b'[' if bytes[end] == byte + 2 => {
                out.extend_from_slice(&[byte, byte + 2]);
                end += 1;
            }
            b'{' | b'[' | b',' => {
                depth += usize::from(byte != b',');
                out.push(byte);
                new_line(out, depth);
            }
            b'}' | b']' => {
                depth -= 1;
                new_line(out, depth);
                out.push(byte);
            }
            b':' => out.extend_from_slice(b": "),
            _ => out.push(byte),
        }
        at = end;
    }
}
