use std::io::Read;

use zmtp_mio::Login;

use super::{ConfigError, read_text};

/// Reads `user=password` lines, as CZMQ and pyzmq keep them, for
/// [`Admit::logins`](zmtp_mio::Admit::logins).
///
/// Blank lines and lines that start with `#` are passed over. Space around the user and around the
/// password is not part of them. An error never shows a line's text.
pub fn read_passwords(reader: impl Read) -> Result<Vec<Login>, ConfigError> {
    let text = read_text(reader)?;
    let mut logins = Vec::new();
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    for (line, text) in
        (1..).zip(lines).filter(|(_, text)| !text.is_empty() && !text.starts_with('#'))
    {
        let refuse = |reason: String| ConfigError::Key { path: format!("line {line}"), reason };
        let (user, password) = text.split_once('=').unwrap_or_default();
        if user.is_empty() || password.is_empty() {
            return Err(refuse("expected user=password".into()));
        }
        logins.push(
            Login::new(user.trim(), password.trim()).map_err(|error| refuse(error.to_string()))?,
        );
    }
    if logins.is_empty() {
        return Err(ConfigError::Unusable("it has no user=password line, so nobody could come in"));
    }
    Ok(logins)
}
