use serde_json::{Map, Value};

use super::ConfigError;
use super::entry::Entry;
use crate::{Builder, Format, Source, SourceMode, SourceSettings, parse_endpoint};

const KEYS: &[&str] = &["url", "mode", "channel", "format"];

pub(super) fn sources(
    root: &Value,
    inputs: &Map<String, Value>,
) -> Result<Vec<Builder<SourceSettings>>, ConfigError> {
    if root.get("include").is_some() {
        tracing::info!("`include` is not followed: only the inputs in this file run");
    }
    let (ours, others): (Vec<_>, Vec<_>) =
        inputs.iter().partition(|(_, input)| input["type"] == "zmq");
    for (id, _) in others {
        tracing::info!("inputs.{} is not run: its type is not `zmq`", id.escape_debug());
    }
    ours.into_iter().map(|(id, input)| source(id, input)).collect()
}

fn source(id: &str, input: &Value) -> Result<Builder<SourceSettings>, ConfigError> {
    let input = Entry::new(format!("inputs.{}", id.escape_debug()), input, &[&["type", "config"]])?;
    let empty = Value::Object(Map::new());
    let config = Entry::new(
        format!("{}.config", input.path),
        input.get("config").unwrap_or(&empty),
        &[KEYS],
    )?;
    for key in KEYS {
        if config.text(key)?.is_some_and(|text| text.contains("@{") || text.contains("#{")) {
            return Err(config.error(
                key,
                "properties and encrypted values are not expanded; write the value itself",
            ));
        }
    }
    let url = config.parsed("url", parse_endpoint)?;
    let mode = config.choice("mode", &[("pull", SourceMode::Pull), ("sub", SourceMode::Sub)])?;
    let source = Source::connect(url.map_or("tcp://localhost:6666".into(), |url| url.to_string()))
        .mode(mode)
        .read(config.choice("format", &[("raw", Format::Raw), ("json", Format::Json)])?)
        .envelope(id);
    Ok(match config.text("channel")? {
        Some(channel) if mode == SourceMode::Sub => source.channel(channel),
        _ => {
            config.note_unused("channel", "the mode is pull");
            source
        }
    })
}
