//! Endpoints: what parses is displayed as the same endpoint, and all text is safe in a log.
#![no_main]

use zmtp_mio::Endpoint;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let shown = match text.parse::<Endpoint>() {
        Ok(endpoint) => {
            assert_eq!(endpoint.to_string().parse().as_ref(), Ok(&endpoint));
            endpoint.to_string()
        }
        Err(error) => error.to_string(),
    };
    assert!(!shown.contains(char::is_control));
});
