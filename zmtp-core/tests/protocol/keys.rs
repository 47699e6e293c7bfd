//! Z85 and key files. The throwaway keys under `data/` were written by CZMQ 4.2.1 and pyzmq 27.3.

use proptest::prelude::*;
use zmtp_core::mechanism::{Certificate, KeyError, PublicKey, SecretKey};

use crate::support::*;

const CZMQ_PUBLIC: &str = include_str!("../data/czmq.key");
const CZMQ_SECRET: &str = include_str!("../data/czmq.key_secret");
const PYZMQ_PUBLIC: &str = include_str!("../data/pyzmq.key");
const PYZMQ_SECRET: &str = include_str!("../data/pyzmq.key_secret");

/// The value that a file gives for this key.
fn quoted<'t>(text: &'t str, name: &str) -> &'t str {
    &text.split_once(&format!("{name} = \"")).unwrap().1[..40]
}

/// The public key and any secret key, as Z85.
fn read(text: &str) -> Result<(String, Option<String>), KeyError> {
    let certificate: Certificate = text.parse()?;
    let secret = match &certificate {
        Certificate::Public(_) => None,
        Certificate::Secret(key) => Some(key.expose_z85().to_string()),
    };
    Ok((certificate.public_key().to_string(), secret))
}

#[test]
fn keys_are_spelt_and_derived_as_in_libzmq() {
    for (bytes, secret, public) in [
        (SERVER_SECRET, "5FkP!", "DRPV(ZjlbI-atU=1asNq<5?U%9@f<CE@{I#U>Hu}"),
        (CLIENT_SECRET, "a%FiP", "52%qr^UILDE[BDc)P]RkMRI.k0GGw*P#tn7CVLy#"),
    ] {
        let key: SecretKey = secret.repeat(8).parse().unwrap();
        assert_eq!((key.expose_bytes(), key.public_key()), (&bytes, public.parse().unwrap()));
    }
    assert_eq!(PublicKey::from([0xff; 32]).to_string(), "%nSc0".repeat(8));
}

#[test]
fn only_40_characters_of_z85_are_a_key() {
    let start = "0".repeat(35);
    for end in
        ["", "0000", "000000", "0000000000", "0000 ", "0000\"", "000é", "%nSc1", "#0000", "###00"]
    {
        let text = format!("{start}{end}");
        assert_eq!(text.parse::<PublicKey>(), Err(KeyError::NotZ85), "{end}");
        assert_eq!(text.parse::<SecretKey>().err(), Some(KeyError::NotZ85), "{end}");
    }
}

#[test]
fn the_files_of_czmq_and_pyzmq_are_read() {
    for (public_file, secret_file) in [(CZMQ_PUBLIC, CZMQ_SECRET), (PYZMQ_PUBLIC, PYZMQ_SECRET)] {
        let public = quoted(public_file, "public-key").to_owned();
        let secret = quoted(secret_file, "secret-key").to_owned();
        assert_eq!(read(public_file), Ok((public.clone(), None)));
        assert_eq!(read(secret_file), Ok((public, Some(secret))));
    }
}

#[test]
fn a_file_survives_editors_and_pasting() {
    // This secret key has a comment sign in it.
    let clean = CZMQ_SECRET;
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "  \n\n"),
        clean.replace("    ", "\t"),
        clean.replace("    ", ""),
        clean.replace(" = ", "="),
        clean.replace('"', "'"),
        clean.replace('"', ""),
        clean.replace("\"\n", "\" # rotated\n").replace("curve\n", "curve # keys\n"),
        clean.replace("public-key", "# public-key"),
        clean.replace("name", "public-key"),
        clean.trim_end().to_owned(),
        format!("\u{feff}{clean}"),
        format!("\u{feff}{}", &clean[clean.find("curve\n").unwrap()..]),
        format!("{CZMQ_PUBLIC}{clean}"),
    ] {
        assert_eq!(read(&text).unwrap(), read(clean).unwrap(), "{text}");
    }
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let (own, other) = (quoted(CZMQ_SECRET, "public-key"), quoted(PYZMQ_SECRET, "public-key"));
    for (text, error) in [
        ("", KeyError::NoKey),
        (own, KeyError::NoKey),
        (&CZMQ_PUBLIC.replace("curve\n", ""), KeyError::NoKey),
        (&CZMQ_SECRET[..CZMQ_SECRET.len() - 10], KeyError::NotZ85),
        (&CZMQ_SECRET.replace(own, other), KeyError::Mismatch),
        (&format!("{CZMQ_PUBLIC}{PYZMQ_PUBLIC}"), KeyError::SeveralKeys),
    ] {
        assert_eq!(read(text), Err(error), "{text}");
    }
}

#[test]
fn our_files_have_the_layout_of_pyzmqs() {
    let fields = |text: &str| text[text.find("\ncurve\n").unwrap()..].to_owned();
    for file in [PYZMQ_PUBLIC, PYZMQ_SECRET] {
        assert_eq!(fields(&file.parse::<Certificate>().unwrap().to_text()), fields(file));
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_key_survives_its_files(bytes: [u8; 32]) {
        let key = SecretKey::from_random(|secret| secret.copy_from_slice(&bytes));
        let (public, secret) = (key.public_key().to_string(), key.expose_z85().to_string());
        assert_eq!(public.parse(), Ok(key.public_key()));
        let public_file = Certificate::Public(key.public_key()).to_text();
        assert_eq!(read(&public_file), Ok((public.clone(), None)));
        assert_eq!(read(&Certificate::Secret(key).to_text()), Ok((public, Some(secret))));
    }
}
