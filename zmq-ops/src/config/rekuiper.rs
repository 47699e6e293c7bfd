use std::time::Duration;

use serde_json::Value;

use super::ConfigError;
use super::entry::Entry;
use crate::link::{Side, parse_endpoint};
use crate::{SinkBuilder, Template, TemplateError};

const ENGINE_KEYS: &[&str] = &[
    "bufferLength",
    "concurrency",
    "runAsync",
    "enableCache",
    "memoryCacheThreshold",
    "maxDiskCache",
    "bufferPageSize",
    "cleanCacheAtStop",
    "resendInterval",
    "resendAlterQueue",
    "resendPriority",
    "resendIndicatorField",
];

pub(super) fn sinks(rule: &Value, actions: &[Value]) -> Result<Vec<SinkBuilder>, ConfigError> {
    if rule.get("sql").is_some() {
        tracing::info!("the rule's `sql` is not run: the input is taken to be its result");
    }
    let send_nulls = rule["options"]["sendNilField"] != false;
    let mut sinks = Vec::new();
    for (at, action) in actions.iter().enumerate() {
        match action.get("zmq") {
            Some(zmq) if action["disabled"] != true => {
                let path = format!("actions[{at}].zmq");
                sinks.push(Entry::read(path, zmq, |entry| sink(entry, send_nulls))?);
            }
            _ => tracing::info!("actions[{at}] is not run: it is disabled, or not `zmq`"),
        }
    }
    if sinks.is_empty() {
        return Err(ConfigError::Unusable("`actions` has no `zmq` entry"));
    }
    Ok(sinks)
}

fn sink(entry: &mut Entry, send_nulls: bool) -> Result<SinkBuilder, ConfigError> {
    let endpoint = match entry.parsed("url", parse_endpoint)? {
        Some(url) => entry.get::<String>("server").map(|_overruled| Some(url))?,
        None => entry.parsed("server", parse_endpoint)?,
    };
    let endpoint = endpoint.map_or("tcp://127.0.0.1:5563".into(), |at| at.to_string());
    let side = entry.choice("mode", &[("connect", Side::Connect), ("bind", Side::Bind)])?;
    entry.choice("format", &[("json", ())])?;

    let mut sink = SinkBuilder::new(side, endpoint);
    sink.topic = entry.parsed("topic", template)?;
    sink.resend_topic = entry.parsed("resendDestination", template)?;
    sink.data_template = entry.parsed("dataTemplate", template)?;
    sink.select.omit_empty = entry.get("omitIfEmpty")?.unwrap_or(false);
    if sink.data_template.is_some() {
        let why = "as in rekuiper, dataTemplate makes the payload from the whole event";
        entry.note_unused(&["dataField", "fields", "excludeFields", "sendNilField"], why);
    } else {
        sink.select.data_field = entry.get("dataField")?;
        sink.select.fields = entry.get("fields")?.unwrap_or_default();
        sink.select.excluded = entry.get("excludeFields")?.unwrap_or_default();
        sink.select.drop_nulls = !entry.get("sendNilField")?.unwrap_or(send_nulls);
    }
    entry.note_unused(ENGINE_KEYS, "it tunes rekuiper's engine");
    batching(entry, sink)
}

fn batching(entry: &mut Entry, sink: SinkBuilder) -> Result<SinkBuilder, ConfigError> {
    let mut whole = |key| match entry.get::<f64>(key)?.unwrap_or(0.0) {
        number if number >= 0.0 && number.fract() == 0.0 => Ok(number),
        number => Err(entry.error(key, format!("expected a whole number, not {number}"))),
    };
    let size = whole("batchSize")? as usize;
    let linger = Duration::from_millis(whole("lingerInterval")? as u64);
    Ok(if entry.get("sendSingle")?.unwrap_or(true) {
        let why = "as in rekuiper, events leave one by one unless sendSingle is false";
        entry.note_unused(&["batchSize", "lingerInterval"], why);
        sink
    } else if linger.is_zero() {
        sink.batch(size.max(1))
    } else {
        sink.batch(if size == 0 { usize::MAX } else { size }).batch_linger(linger)
    })
}

/// In a rule only `{{` starts a template, so `{kind}` is plain text.
fn template(text: &str) -> Result<Template, TemplateError> {
    if text.contains("{{") { text.parse() } else { Ok(Template::literal(text)) }
}
