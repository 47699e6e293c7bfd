use serde_json::{Map, Value};

use super::ConfigError;
use super::entry::Entry;
use crate::link::parse_endpoint;
use crate::{Format, Source, SourceBuilder, SourceMode};

pub(super) fn sources(
    root: &Value,
    inputs: &Map<String, Value>,
) -> Result<Vec<SourceBuilder>, ConfigError> {
    if root.get("include").is_some() {
        tracing::info!("`include` is not followed: only the inputs in this file run");
    }
    let (ours, others): (Vec<_>, Vec<_>) =
        inputs.iter().partition(|(_, input)| input["type"] == "zmq");
    for (id, _) in others {
        tracing::info!("inputs.{} is not run: its type is not `zmq`", id.escape_debug());
    }
    if ours.is_empty() {
        return Err(ConfigError::Unusable("no entry of `inputs` has the type `zmq`"));
    }
    ours.into_iter().map(|(id, input)| Ok(source(id, input)?.envelope(id))).collect()
}

fn source(id: &str, input: &Value) -> Result<SourceBuilder, ConfigError> {
    Entry::read(format!("inputs.{}", id.escape_debug()), input, |input| {
        input.get::<String>("type")?;
        let config = input.get("config")?.unwrap_or(Value::Object(Map::new()));
        Entry::read(format!("{}.config", input.path), &config, settings)
    })
}

fn settings(config: &mut Entry) -> Result<SourceBuilder, ConfigError> {
    for key in ["url", "mode", "channel", "format"] {
        config.parsed(key, |text| match text.contains("@{") || text.contains("#{") {
            true => Err("properties and encrypted values are not expanded; write the value itself"),
            false => Ok(()),
        })?;
    }
    let url = config.parsed("url", parse_endpoint)?;
    let mode = config.choice("mode", &[("pull", SourceMode::Pull), ("sub", SourceMode::Sub)])?;
    let source = Source::connect(url.map_or("tcp://localhost:6666".into(), |url| url.to_string()))
        .mode(mode)
        .read(config.choice("format", &[("raw", Format::Raw), ("json", Format::Json)])?);
    Ok(match config.get::<String>("channel")? {
        Some(channel) if mode == SourceMode::Sub => source.channel(channel),
        _ => {
            config.note_unused(&["channel"], "the mode is pull");
            source
        }
    })
}
