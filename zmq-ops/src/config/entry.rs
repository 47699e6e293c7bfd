//! An object whose every key must be asked for, with errors that name the key.

use std::fmt::Display;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use super::ConfigError;

type Read<T> = Result<Option<T>, ConfigError>;

pub(super) struct Entry {
    pub(super) path: String,
    members: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Entry {
    /// Reads `value` with `read`, and refuses any key that `read` did not ask for.
    pub(super) fn read<T>(
        path: String,
        value: &Value,
        read: impl FnOnce(&mut Self) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        let Some(members) = value.as_object().cloned() else {
            return Err(ConfigError::Key { path, reason: "expected an object".into() });
        };
        let mut entry = Self { path, members, known: Vec::new() };
        let result = read(&mut entry)?;
        match entry.members.keys().find(|key| !entry.known.contains(&key.as_str())) {
            Some(key) => {
                Err(entry
                    .error(key, format!("unknown key; the keys are {}", entry.known.join(", "))))
            }
            None => Ok(result),
        }
    }

    pub(super) fn error(&self, key: &str, reason: impl Display) -> ConfigError {
        let path = format!("{}.{}", self.path, key.escape_debug());
        ConfigError::Key { path, reason: reason.to_string() }
    }

    pub(super) fn get<T: DeserializeOwned>(&mut self, key: &'static str) -> Read<T> {
        self.known.extend((!self.known.contains(&key)).then_some(key));
        // Forms that write configurations leave `null` or `""` for what is not set.
        let value = self.members.get(key).filter(|value| !value.is_null() && *value != "");
        // rekuiper takes a flag or a number in quotes too.
        let unquoted = |value: &Value| serde_json::from_str(value.as_str()?).ok();
        let read = |value| T::deserialize(value).or_else(|error| unquoted(value).ok_or(error));
        let plainly = |error: serde_json::Error| {
            error.to_string().replace("expected f64", "expected a number")
        };
        value.map(read).transpose().map_err(|error| self.error(key, plainly(error)))
    }

    pub(super) fn parsed<T, E: Display>(
        &mut self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Read<T> {
        let text: Option<String> = self.get(key)?;
        text.map(|text| parse(&text)).transpose().map_err(|error| self.error(key, error))
    }

    /// The first choice is the default.
    pub(super) fn choice<T: Copy>(
        &mut self,
        key: &'static str,
        choices: &[(&str, T)],
    ) -> Result<T, ConfigError> {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("{name:?}")).collect();
        let find = |text: &str| {
            let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
            found.ok_or_else(|| format!("expected {}, not {text:?}", names.join(" or ")))
        };
        Ok(self.parsed(key, find)?.unwrap_or(&choices[0]).1)
    }

    /// Says that those of `keys` that are set change nothing.
    pub(super) fn note_unused(&mut self, keys: &[&'static str], why: &str) {
        for key in keys {
            if let Ok(Some(IgnoredAny)) = self.get(key) {
                tracing::info!("{}.{key} has no effect: {why}", self.path);
            }
        }
    }
}
