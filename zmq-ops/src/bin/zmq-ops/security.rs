//! The security flags, and `keygen`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use zmq_ops::config::read_passwords;
use zmq_ops::zmtp_mio::keys::{self, KeyFileError};
use zmq_ops::zmtp_mio::{Admit, Login, Security};

use crate::failure::Failure;

const PASSWORD_VARIABLE: &str = "ZMQ_OPS_PASSWORD";

const COMBINATIONS: &str = "choose one of: --curve-key with --curve-server, --curve-key with \
    --curve-allow, --plain-user, or --plain-passwords";

#[derive(Debug, Args)]
#[command(next_help_heading = "Security")]
pub(crate) struct SecurityArgs {
    /// Encrypt with CURVE, with the secret key in this file (NAME.key_secret, from `keygen`)
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    curve_key: Option<PathBuf>,
    /// Be the client of the server whose public key is in this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    curve_server: Option<PathBuf>,
    /// Be the server, for the public keys in this file or folder, or for `any` client
    #[arg(long, value_name = "PATH|any", value_hint = ValueHint::AnyPath)]
    curve_allow: Option<PathBuf>,
    /// Be a PLAIN client, with the password in ZMQ_OPS_PASSWORD. PLAIN does not encrypt
    #[arg(long, value_name = "NAME")]
    plain_user: Option<String>,
    /// Be a PLAIN server, for the user=password lines of this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    plain_passwords: Option<PathBuf>,
}

impl SecurityArgs {
    pub(crate) fn load(&self) -> Result<Security, Failure> {
        let Self { curve_key, curve_server, curve_allow, plain_user, plain_passwords } = self;
        Ok(match (curve_key, curve_server, curve_allow, plain_user, plain_passwords) {
            (None, None, None, None, None) => Security::default(),
            (Some(ours), Some(theirs), None, None, None) => {
                Security::curve_client(keys::read_secret(ours)?, keys::read_public(theirs)?)
            }
            (Some(ours), None, Some(allowed), None, None) => {
                Security::curve_server(keys::read_secret(ours)?, admit(allowed)?)
            }
            (None, None, None, Some(user), None) => Security::plain_client(login(user)?),
            (None, None, None, None, Some(path)) => {
                let logins = read_passwords(crate::open(path)?)
                    .map_err(|error| Failure::unreadable(path, error))?;
                Security::plain_server(Admit::logins(logins))
            }
            _ => return Err(Failure::usage(COMBINATIONS)),
        })
    }
}

fn admit(allowed: &Path) -> Result<Admit, KeyFileError> {
    Ok(match allowed.as_os_str() == "any" {
        true => Admit::any(),
        false if allowed.is_dir() => Admit::keys(keys::read_folder(allowed)?),
        false => Admit::keys([keys::read_public(allowed)?]),
    })
}

fn login(user: &str) -> Result<Login, Failure> {
    let password = std::env::var_os(PASSWORD_VARIABLE).ok_or_else(|| {
        Failure::usage(format!(
            "--plain-user needs the password in the variable {PASSWORD_VARIABLE}"
        ))
    })?;
    Login::new(user, password.as_encoded_bytes()).map_err(Failure::usage)
}

pub(crate) fn keygen(name: &Path) -> Result<(), Failure> {
    let key = keys::generate().map_err(Failure::failed)?;
    let [public, secret] = keys::write_pair(name, &key)
        .map_err(|error| Failure::failed(format!("no key was written: {error}")))?;
    tracing::info!(
        "wrote {}, to give to your peers, and {}, to keep secret",
        public.display(),
        secret.display()
    );
    Ok(())
}

impl From<KeyFileError> for Failure {
    fn from(error: KeyFileError) -> Self {
        Self::unreadable(&error.path, error.fault)
    }
}
