//! Reads back what the `blob` format printed.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Error;
use crate::json::Json;

/// The frames of the message that `record` stands for, decoded into `buffer`.
pub(super) fn frames<'a>(
    record: Json<'_>,
    buffer: &'a mut Vec<u8>,
) -> Result<SmallVec<[&'a [u8]; 2]>, Error> {
    let mut ranges = SmallVec::<[Range<usize>; 2]>::new();
    buffer.clear();
    if let Some(topic) = record.get("topic") {
        let text = topic.as_str().ok_or_else(|| Error::rejected("\"topic\" is not a string"))?;
        buffer.extend_from_slice(text.as_bytes());
        ranges.push(0..buffer.len());
    } else if let Some(topic) = record.get("topic_base64") {
        ranges.push(decode("topic_base64", topic, buffer)?);
    }
    let Some(message) = record.get("message") else {
        return Err(Error::rejected(
            "no \"message\": the blob encoding replays what the blob format printed",
        ));
    };
    ranges.push(decode("message", message, buffer)?);
    if let Some(extra) = record.get("extra") {
        if !extra.is_array() {
            return Err(Error::rejected("\"extra\" is not an array"));
        }
        for frame in extra.elements() {
            ranges.push(decode("extra", frame, buffer)?);
        }
    }
    Ok(ranges.into_iter().map(|range| &buffer[range]).collect())
}

fn decode(key: &str, value: Json<'_>, buffer: &mut Vec<u8>) -> Result<Range<usize>, Error> {
    let start = buffer.len();
    match value.as_str().map(|text| base64_simd::STANDARD.decode_append(&*text, &mut *buffer)) {
        Some(Ok(())) => Ok(start..buffer.len()),
        _ => Err(Error::rejected(format!("{key:?} is not base64"))),
    }
}
