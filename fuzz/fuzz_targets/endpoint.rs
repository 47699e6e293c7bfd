//! Endpoints: what parses is displayed as the same endpoint, and all text is safe in a log.
#![no_main]

use zmtp_mio::Endpoint;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let strict = text.parse::<Endpoint>();
    let with_shorthand = zmq_ops::parse_endpoint(&text);
    if let Ok(endpoint) = &strict {
        assert_eq!(with_shorthand.as_ref().ok(), Some(endpoint));
    }
    let shown = match with_shorthand {
        Ok(endpoint) => {
            assert_eq!(endpoint.to_string().parse().as_ref(), Ok(&endpoint));
            endpoint.to_string()
        }
        Err(error) => error.to_string(),
    };
    assert!(!shown.contains(char::is_control));
});
