//! From two new connections to two ready ones.

use std::sync::Arc;
use std::time::Instant;

use criterion::Criterion;
use zmtp_core::mechanism::{Login, Mechanism, SecretKey};
use zmtp_core::{Config, Connection, Event, SocketType};

pub(crate) fn both_sides(criterion: &mut Criterion) {
    let login = Login::new("user", "password").unwrap();
    let server_key = SecretKey::from_bytes(&[1; 32]);
    let curve_client = Mechanism::CurveClient {
        secret_key: SecretKey::from_bytes(&[2; 32]),
        server_key: server_key.public_key(),
    };
    let mut group = criterion.benchmark_group("handshake");
    for (client, server) in [
        (Mechanism::Null, Mechanism::Null),
        (Mechanism::PlainClient(login), Mechanism::PlainServer),
        (curve_client, Mechanism::CurveServer(server_key)),
    ] {
        let name = client.name();
        let configs = configs(client, server);
        group.bench_function(name, |bencher| bencher.iter(|| connect(&configs)));
    }
}

/// For a PUSH client and a PULL server.
pub(crate) fn configs(client: Mechanism, server: Mechanism) -> [Arc<Config>; 2] {
    [(SocketType::Push, client), (SocketType::Pull, server)].map(|(socket_type, mechanism)| {
        let mut config = Config::new(socket_type);
        config.mechanism = mechanism;
        Arc::new(config)
    })
}

pub(crate) fn connect(configs: &[Arc<Config>; 2]) -> [Connection; 2] {
    let now = Instant::now();
    let mut sides =
        configs.clone().map(|config| Connection::new(config, now, |bytes| bytes.fill(7)));
    let (mut ready, mut wire) = (0, Vec::new());
    for turn in 0..10 {
        let [from, to] = sides.get_disjoint_mut([turn % 2, 1 - turn % 2]).unwrap();
        wire.clear();
        from.poll_transmit(&mut wire);
        assert_eq!(to.handle_input(&mut wire, now).end, 0);
        while let Some(event) = to.poll_event() {
            match event {
                Event::Authenticate(_) => to.admit(now),
                Event::Ready(_) => ready += 1,
                other => panic!("{other:?}"),
            }
        }
        if ready == 2 {
            return sides;
        }
    }
    panic!("the handshake stalled");
}
