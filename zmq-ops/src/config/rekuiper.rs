use std::num::NonZeroUsize;
use std::time::Duration;

use serde_json::Value;

use super::ConfigError;
use super::entry::Entry;
use crate::builder::Side;
use crate::sink::Select;
use crate::{Builder, SinkSettings, Template, parse_endpoint};

const KEYS: &[&str] = &[
    "server",
    "url",
    "topic",
    "mode",
    "format",
    "sendSingle",
    "batchSize",
    "lingerInterval",
    "dataTemplate",
    "omitIfEmpty",
    "resendDestination",
];
const SELECTING_KEYS: &[&str] = &["dataField", "fields", "excludeFields", "sendNilField"];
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

pub(super) fn sinks(
    rule: &Value,
    actions: &[Value],
) -> Result<Vec<Builder<SinkSettings>>, ConfigError> {
    if rule.get("sql").is_some() {
        tracing::info!("the rule's `sql` is not run: the input is taken to be its result");
    }
    let send_nulls = rule["options"]["sendNilField"] != false;
    let mut sinks = Vec::new();
    for (at, action) in actions.iter().enumerate() {
        match action.get("zmq") {
            Some(zmq) if action["disabled"] != true => {
                let entry = Entry::new(
                    format!("actions[{at}].zmq"),
                    zmq,
                    &[KEYS, SELECTING_KEYS, ENGINE_KEYS],
                )?;
                sinks.push(sink(&entry, send_nulls)?);
            }
            _ => tracing::info!("actions[{at}] is not run: it is disabled, or not `zmq`"),
        }
    }
    Ok(sinks)
}

fn sink(entry: &Entry<'_>, send_nulls: bool) -> Result<Builder<SinkSettings>, ConfigError> {
    for key in ENGINE_KEYS {
        entry.note_unused(key, "it tunes rekuiper's engine");
    }
    entry.choice("format", &[("json", ())])?;
    let key = if entry.get("url").is_some() { "url" } else { "server" };
    let endpoint = entry
        .parsed(key, parse_endpoint)?
        .map_or("tcp://127.0.0.1:5563".into(), |at| at.to_string());
    let side = entry.choice("mode", &[("connect", Side::Connect), ("bind", Side::Bind)])?;

    let mut settings = SinkSettings::default();
    settings.topic = template(entry, "topic")?;
    settings.resend_topic = template(entry, "resendDestination")?;
    settings.data_template = template(entry, "dataTemplate")?;
    settings.omit_empty = entry.flag("omitIfEmpty")?.unwrap_or(false);
    let select = Select {
        data_field: entry.text("dataField")?.map(str::to_owned),
        fields: entry.names("fields")?,
        excluded: entry.names("excludeFields")?,
        drop_nulls: !entry.flag("sendNilField")?.unwrap_or(send_nulls),
    };
    if settings.data_template.is_some() {
        for key in SELECTING_KEYS {
            entry.note_unused(
                key,
                "as in rekuiper, dataTemplate makes the payload from the whole event",
            );
        }
    } else if select != Select::default() {
        settings.select = Some(select);
    }
    batching(entry, Builder::new(side, endpoint, settings))
}

fn batching(
    entry: &Entry<'_>,
    sink: Builder<SinkSettings>,
) -> Result<Builder<SinkSettings>, ConfigError> {
    let size = entry
        .number("batchSize")?
        .and_then(|n| NonZeroUsize::new(n.try_into().unwrap_or(usize::MAX)));
    let linger = entry.number("lingerInterval")?.filter(|&ms| ms > 0).map(Duration::from_millis);
    if entry.flag("sendSingle")?.unwrap_or(true) {
        for key in ["batchSize", "lingerInterval"] {
            entry.note_unused(
                key,
                "as in rekuiper, events leave one by one unless sendSingle is false",
            );
        }
        return Ok(sink);
    }
    Ok(match linger {
        Some(linger) => sink.batch(size.unwrap_or(NonZeroUsize::MAX)).batch_linger(linger),
        None => sink.batch(size.unwrap_or(NonZeroUsize::MIN)),
    })
}

/// In a rule only `{{` starts a template, so `{kind}` is plain text.
fn template(entry: &Entry<'_>, key: &str) -> Result<Option<Template>, ConfigError> {
    match entry.text(key)? {
        Some(text) if !text.contains("{{") => Ok(Some(Template::literal(text))),
        _ => entry.parsed(key, str::parse),
    }
}
