use std::str::FromStr;

use zeroize::Zeroizing;

use super::{KeyError, PublicKey, SecretKey};

/// The contents of a key file of CZMQ or pyzmq, which is ZPL text (RFC 4).
#[derive(Debug, Clone)]
pub enum Certificate {
    /// What `NAME.key` holds.
    Public(PublicKey),
    /// What `NAME.key_secret` holds.
    Secret(SecretKey),
}

impl Certificate {
    /// The public key, which both kinds have.
    pub fn public_key(&self) -> PublicKey {
        match self {
            Self::Public(key) => *key,
            Self::Secret(key) => key.public_key(),
        }
    }

    /// The text of the file.
    pub fn to_text(&self) -> Zeroizing<String> {
        let public = format!("\nmetadata\ncurve\n    public-key = \"{}\"\n", self.public_key());
        Zeroizing::new(match self {
            Self::Public(_) => {
                ["#   ZeroMQ CURVE public key. Give it to your peers.\n", &public].concat()
            }
            Self::Secret(key) => {
                let heading = "#   ZeroMQ CURVE SECRET key. Let nobody else read this file.\n";
                [heading, &public, "    secret-key = \"", &key.expose_z85(), "\"\n"].concat()
            }
        })
    }
}

impl FromStr for Certificate {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = text.trim_start_matches('\u{feff}');
        let public = curve_property(text, "public-key")?.map(PublicKey::from_str).transpose()?;
        let secret = curve_property(text, "secret-key")?.map(SecretKey::from_str).transpose()?;
        match (public, secret) {
            (Some(public), Some(secret)) if secret.public_key() != public => {
                Err(KeyError::Mismatch)
            }
            (_, Some(secret)) => Ok(Self::Secret(secret)),
            (Some(public), None) => Ok(Self::Public(public)),
            (None, None) => Err(KeyError::NoKey),
        }
    }
}

/// The value of `name` in the `curve` section. Indentation is not relied on, since it rarely
/// survives being pasted.
fn curve_property<'t>(text: &'t str, name: &str) -> Result<Option<&'t str>, KeyError> {
    let (mut section, mut found) = ("", None);
    for line in text.split(['\n', '\r']).map(str::trim) {
        match line.split_once('=') {
            _ if line.is_empty() || line.starts_with('#') => {}
            None => section = first_word(line),
            Some((key, value)) if section == "curve" && key.trim_end() == name => {
                let value = unquote(value.trim_start());
                if found.replace(value).is_some_and(|earlier| earlier != value) {
                    return Err(KeyError::SeveralKeys);
                }
            }
            Some(_) => {}
        }
    }
    Ok(found)
}

/// Z85 has no quotes or spaces, but it does have the comment sign.
fn unquote(value: &str) -> &str {
    match value.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(['"', '\'']).next().unwrap_or_default(),
        None => first_word(value),
    }
}

fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}
