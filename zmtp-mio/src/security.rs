use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use zmtp_core::mechanism::{Credentials, Login, Mechanism};

#[cfg(feature = "curve")]
use crate::keys::{PublicKey, SecretKey};

/// How a socket authenticates and encrypts; the default is neither. Either role can bind or connect.
///
/// Both sides must use the same mechanism: a socket never falls back to a weaker one.
///
/// ```
/// use zmtp_mio::{Admit, Login, Options, Security};
///
/// let known = [Login::new("sensor-1", "correct horse")?];
/// let server = Options::new().security(Security::plain_server(Admit::logins(known)));
/// # Ok::<(), zmtp_mio::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Security {
    pub(crate) mechanism: Mechanism,
    pub(crate) admit: Option<Admit>,
}

impl Security {
    /// Logs in with a password. PLAIN encrypts nothing, not even the password.
    pub fn plain_client(login: Login) -> Self {
        Self { mechanism: Mechanism::PlainClient(login), admit: None }
    }

    /// Asks each peer for a password.
    pub fn plain_server(admit: Admit) -> Self {
        Self { mechanism: Mechanism::PlainServer, admit: Some(admit) }
    }

    /// Encrypts, and talks only to the server that holds the secret half of `server_key`.
    #[cfg(feature = "curve")]
    pub fn curve_client(secret_key: SecretKey, server_key: PublicKey) -> Self {
        Self { mechanism: Mechanism::CurveClient { secret_key, server_key }, admit: None }
    }

    /// Encrypts, and has each peer prove its key.
    #[cfg(feature = "curve")]
    pub fn curve_server(secret_key: SecretKey, admit: Admit) -> Self {
        Self { mechanism: Mechanism::CurveServer(secret_key), admit: Some(admit) }
    }

    pub(crate) fn check(&self) -> crate::Result<()> {
        match self.admit.as_ref().and_then(|admit| admit.only_for) {
            Some(mechanism) if mechanism != self.mechanism.name() => {
                Err(crate::Error::AdmitMismatch)
            }
            _ => Ok(()),
        }
    }
}

/// A peer that asks to come in.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Client {
    /// Its address, over TCP.
    pub address: Option<SocketAddr>,
    /// Its login, or the key that it has proved to hold.
    pub credentials: Credentials,
}

/// Who may come in to a server, and under which [user id](crate::Peer::user_id).
///
/// Except with a callback, the user id is the user name, or the public key in Z85.
#[derive(Clone)]
pub struct Admit {
    decide: Arc<Decide>,
    /// Whether deciding can take long, and so needs a thread of its own.
    pub(crate) may_block: bool,
    /// The name of the one mechanism whose credentials it knows.
    only_for: Option<&'static str>,
}

type Decide = dyn Fn(&Client) -> Option<String> + Send + Sync;

impl Admit {
    /// Anyone who completes the handshake. Under CURVE that still encrypts, and proves the server.
    pub fn any() -> Self {
        Self::those(None, |_| true)
    }

    /// The PLAIN clients with one of these logins. A user may have several.
    pub fn logins(logins: impl IntoIterator<Item = Login>) -> Self {
        let mut table: HashMap<Vec<u8>, Vec<Login>> = HashMap::new();
        for login in logins {
            table.entry(login.user().to_vec()).or_default().push(login);
        }
        Self::those(Some("PLAIN"), move |credentials| {
            matches!(credentials, Credentials::Plain(login)
                if table.get(login.user()).is_some_and(|known| known.contains(login)))
        })
    }

    /// The CURVE clients with one of these keys.
    #[cfg(feature = "curve")]
    pub fn keys(keys: impl IntoIterator<Item = PublicKey>) -> Self {
        let keys: std::collections::HashSet<_> = keys.into_iter().collect();
        Self::those(
            Some("CURVE"),
            move |credentials| matches!(credentials, Credentials::Curve(key) if keys.contains(key)),
        )
    }

    /// Those for whom `decide` returns a user id. A panic counts as a refusal.
    ///
    /// Each call runs on a thread of its own, so it may block for as long as the handshake timeout
    /// allows without holding up other connections.
    pub fn with(decide: impl Fn(&Client) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { decide: Arc::new(decide), may_block: true, only_for: None }
    }

    fn those(
        only_for: Option<&'static str>,
        is_known: impl Fn(&Credentials) -> bool + Send + Sync + 'static,
    ) -> Self {
        let decide = move |client: &Client| match &client.credentials {
            credentials if !is_known(credentials) => None,
            Credentials::Plain(login) => String::from_utf8(login.user().to_vec()).ok(),
            #[cfg(feature = "curve")]
            Credentials::Curve(key) => Some(key.to_string()),
            _ => None,
        };
        Self { decide: Arc::new(decide), may_block: false, only_for }
    }

    pub(crate) fn decide(&self, client: &Client) -> Option<String> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (self.decide)(client)))
            .ok()
            .flatten()
    }
}

opaque_debug!(Admit);
