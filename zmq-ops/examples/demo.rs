//! A publisher and a subscriber in one process, over TCP: `cargo run --example demo`.

use std::io;

use zmq_ops::{BoxError, Format, Sink, Source};

const EVENTS: &str = r#"
{"kind":"alert","host":"web1","text":"disk 93% full"}
{"kind":"metric","host":"web1","load":0.42}
{"kind":"alert","host":"db2","text":"replica is 45 s behind"}
{"kind":"metric","host":"db2","load":1.50}
{"kind":"alert","host":"web3","text":"certificate expires in 6 days"}
"#;

fn main() -> Result<(), BoxError> {
    // zmq-ops serve tcp://127.0.0.1:PORT --prefix '{kind}/'
    let mut sink = Sink::bind("tcp://127.0.0.1:*").prefix("{kind}/".parse()?).open()?;
    let endpoint = sink.endpoints()[0].clone();
    eprintln!("publishing alerts and metrics on {endpoint}, and subscribing to alert/");

    // zmq-ops from tcp://127.0.0.1:PORT --prefix alert/ --read json --count 3
    let mut source =
        Source::connect(endpoint).prefix("alert/").read(Format::Json).count(3).open()?;

    // No sleep: the sink waits for the subscription before it sends.
    sink.send_from(EVENTS.as_bytes())?;
    source.write_to(io::stdout())?;

    let (sent, received) = (sink.close()?, source.close()?);
    eprintln!(
        "{} sent, {} received, {} matched no subscription, {} dropped",
        sent.sent, received.events, sent.unmatched, sent.dropped
    );
    Ok(())
}
