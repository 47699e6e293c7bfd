//! nsyslog's envelope, and its two ways of reading a payload.

use super::format::{explain, unmarked};
use super::{Events, SourceMode};
use crate::json::write;
use crate::{BoxError, Endpoint};

/// What an envelope has before `originalMessage`.
pub(super) fn head(id: &str, mode: SourceMode, url: &Endpoint) -> Vec<u8> {
    let mut head = br#"{"id":"#.to_vec();
    write::string(&mut head, id);
    head.extend_from_slice(match mode {
        SourceMode::Sub => br#","type":"zmq","mode":"sub","url":"#,
        SourceMode::Pull => br#","type":"zmq","mode":"pull","url":"#,
    });
    write::string(&mut head, &url.to_string());
    head.extend_from_slice(br#","originalMessage":"#);
    head
}

/// nsyslog's `raw`: the payload as one string.
pub(super) fn as_text(payload: &[u8], events: &mut Events) -> Result<(), BoxError> {
    events.add_with(|out| text(out, payload));
    Ok(())
}

/// nsyslog's `json`: the payload as one value, or else as text.
pub(super) fn as_value(payload: &[u8], events: &mut Events) -> Result<(), BoxError> {
    events.with_scanner(|scanner, events| match scanner.whole(unmarked(payload)) {
        Ok(json) => events.add(json.text.as_bytes()),
        Err(error) => events.reject_as(explain(payload, error), |out| text(out, payload)),
    });
    Ok(())
}

/// Writes the value of `originalMessage`, and says so if that is base64.
fn text(out: &mut Vec<u8>, payload: &[u8]) {
    if let Ok(text) = simdutf8::basic::from_utf8(payload) {
        write::string(out, text);
    } else {
        write::base64(out, payload);
        out.extend_from_slice(br#","encoding":"base64""#);
    }
}
