//! Key files and Z85 keys: what parses is written back as the same key.
#![no_main]

use zmtp_core::mechanism::{Certificate, PublicKey};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    if let Ok(key) = text.parse::<PublicKey>() {
        assert_eq!(key.to_string(), text);
    }
    if let Ok(certificate) = text.parse::<Certificate>() {
        let written = certificate.to_text();
        assert_eq!(written.parse::<Certificate>().unwrap().to_text(), written);
        match certificate {
            Certificate::Public(key) => assert!(text.contains(&key.to_string())),
            Certificate::Secret(key) => assert!(text.contains(&*key.expose_z85())),
        }
    }
});
