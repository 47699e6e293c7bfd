//! Reads the ZeroMQ parts of an nsyslog configuration or a rekuiper rule, and password files.
//!
//! ```
//! use zmq_ops::config::Config;
//!
//! let rule = r#"{"actions": [{"zmq": {"server": "tcp://127.0.0.1:*", "mode": "bind"}}]}"#;
//! let Config::Rekuiper(actions) = Config::read(rule.as_bytes())? else { unreachable!() };
//! for action in actions {
//!     println!("serving at {}", action.open()?.endpoints()[0]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod entry;
mod nsyslog;
mod passwords;
mod rekuiper;

use std::io::{self, Read};

use serde_json::Value;

use crate::json::Scanner;
use crate::{SinkBuilder, SourceBuilder};
pub use passwords::read_passwords;

const MAX_FILE: u64 = 16 << 20;

/// What a configuration asks for, not yet opened.
#[derive(Debug)]
pub enum Config {
    /// A source for each `zmq` input; see [`write_from_all`](crate::write_from_all).
    Nsyslog(Vec<SourceBuilder>),
    /// A sink for each `zmq` action; see [`send_to_all`](crate::send_to_all).
    Rekuiper(Vec<SinkBuilder>),
}

/// Why a configuration was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// It could not be read.
    #[error(transparent)]
    Read(#[from] io::Error),
    /// It is not JSON.
    #[error("not JSON: {0}")]
    Syntax(String),
    /// It is not, as a whole, a configuration with anything to run.
    #[error("{0}")]
    Unusable(&'static str),
    /// A key is unknown, or has a value that cannot be used.
    #[error("{path}: {reason}")]
    Key {
        /// Such as `actions[0].zmq.mode`, or `line 3` of a password file.
        path: String,
        /// What is wrong with it.
        reason: String,
    },
}

impl Config {
    /// Reads JSON of up to 16 MiB, in UTF-8 or in UTF-16 with a byte-order mark. Settings that
    /// have no effect here are noted through `tracing`.
    pub fn read(reader: impl Read) -> Result<Self, ConfigError> {
        let text = read_text(reader)?;
        let root: Value = serde_json::from_str(&text).map_err(|error| {
            // The scanner knows the usual causes, such as comments, and serde_json the place.
            ConfigError::Syntax(match Scanner::default().whole(text.as_bytes()) {
                Err(cause) => format!("line {}, column {}: {cause}", error.line(), error.column()),
                Ok(_) => error.to_string(),
            })
        })?;
        match (&root["inputs"], &root["actions"]) {
            (Value::Object(inputs), Value::Null) => {
                nsyslog::sources(&root, inputs).map(Self::Nsyslog)
            }
            (Value::Null, Value::Array(actions)) => {
                rekuiper::sinks(&root, actions).map(Self::Rekuiper)
            }
            _ => Err(ConfigError::Unusable(
                "expected an object with either `inputs` (an object, as in nsyslog) or `actions` (an array, as in a rekuiper rule)",
            )),
        }
    }
}

fn read_text(reader: impl Read) -> Result<String, ConfigError> {
    let mut text = Vec::new();
    crate::input::decode(reader).take(MAX_FILE + 1).read_to_end(&mut text)?;
    let why = if text.len() as u64 > MAX_FILE {
        "it is longer than 16 MiB, so it is not a configuration"
    } else if text.contains(&0) {
        "it has zero bytes; if it is UTF-16 without a byte-order mark, save it as UTF-8"
    } else if let Ok(text) = String::from_utf8(text) {
        return Ok(text);
    } else {
        "it is not UTF-8; save it as UTF-8"
    };
    Err(ConfigError::Unusable(why))
}
