//! An object whose every key must be known, with errors that name the key.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::ConfigError;

type Read<T> = Result<Option<T>, ConfigError>;

pub(super) struct Entry<'a> {
    pub(super) path: String,
    members: &'a Map<String, Value>,
}

impl<'a> Entry<'a> {
    pub(super) fn new(
        path: String,
        value: &'a Value,
        known: &[&[&str]],
    ) -> Result<Self, ConfigError> {
        let Value::Object(members) = value else {
            return Err(ConfigError::Key { path, reason: "expected an object".into() });
        };
        let (entry, known) = (Self { path, members }, known.concat());
        match members.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => {
                Err(entry.error(key, format!("unknown key; the keys are {}", known.join(", "))))
            }
            None => Ok(entry),
        }
    }

    pub(super) fn error(&self, key: &str, reason: impl Display) -> ConfigError {
        ConfigError::Key {
            path: format!("{}.{}", self.path, key.escape_debug()),
            reason: reason.to_string(),
        }
    }

    /// Forms that write configurations leave `null` or `""` for what is not set.
    pub(super) fn get(&self, key: &str) -> Option<&'a Value> {
        self.members.get(key).filter(|value| !value.is_null() && *value != "")
    }

    fn read<T>(
        &self,
        key: &str,
        expected: impl Display,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Read<T> {
        let refuse = |value| self.error(key, format!("expected {expected}, not {value}"));
        self.get(key).map(|value| read(value).ok_or_else(|| refuse(value))).transpose()
    }

    pub(super) fn text(&self, key: &str) -> Read<&'a str> {
        self.read(key, "a string", Value::as_str)
    }

    pub(super) fn parsed<T, E: Display>(
        &self,
        key: &str,
        parse: fn(&str) -> Result<T, E>,
    ) -> Read<T> {
        self.text(key)?.map(|text| parse(text).map_err(|error| self.error(key, error))).transpose()
    }

    /// rekuiper takes this, and a number, in quotes too.
    pub(super) fn flag(&self, key: &str) -> Read<bool> {
        self.read(key, "true or false", |value| {
            value.as_bool().or_else(|| value.as_str()?.parse().ok())
        })
    }

    pub(super) fn number(&self, key: &str) -> Read<u64> {
        self.read(key, "a whole number", |value| {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
            (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
        })
    }

    pub(super) fn names(&self, key: &str) -> Result<Vec<String>, ConfigError> {
        let names = |value: &Value| {
            value.as_array()?.iter().map(|name| Some(name.as_str()?.to_owned())).collect()
        };
        Ok(self.read(key, "an array of strings", names)?.unwrap_or_default())
    }

    /// The first choice is the default.
    pub(super) fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[(&str, T)],
    ) -> Result<T, ConfigError> {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("{name:?}")).collect();
        let find = |value: &Value| {
            let text = value.as_str()?;
            choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text))
        };
        Ok(self.read(key, names.join(" or "), find)?.unwrap_or(&choices[0]).1)
    }

    /// Says that `key`, if it is set, changes nothing.
    pub(super) fn note_unused(&self, key: &str, why: &str) {
        if self.get(key).is_some() {
            tracing::info!("{}.{key} has no effect: {why}", self.path);
        }
    }
}
