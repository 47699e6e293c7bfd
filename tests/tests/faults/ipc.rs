//! Binding `ipc://` replaces a dead socket file, and nothing else.

use std::{
    fs,
    io::{ErrorKind, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::PathBuf,
    sync::Barrier,
    thread,
};

use zmtp_mio::{Endpoint, Error, Pull, Socket, SocketType};
use zmtp_tests::*;

use crate::{Suite, gauges};

pub(crate) fn cases(suite: &mut Suite) {
    case!(suite, a_live_path_is_in_use, peer in BOTH);
    case!(suite, the_path_of_a_frozen_process_is_in_use, peer in BOTH);
    case!(suite, the_file_of_a_killed_process_is_replaced, peer in BOTH);
    case!(suite, other_files_survive);
    case!(suite, close_removes_only_its_own_file);
    case!(suite, of_two_that_bind_at_once_one_fails);
    case!(suite, of_several_that_bind_a_new_path_one_succeeds);
    case!(suite, a_peer_that_refuses_our_bytes_cannot_flood);
}

fn path(endpoint: &Endpoint) -> PathBuf {
    endpoint.to_string().strip_prefix("ipc://").unwrap().into()
}

fn bind(endpoint: &Endpoint) -> Result<Socket<Pull>, ErrorKind> {
    let mut socket = context().socket::<Pull>().unwrap();
    match socket.bind(endpoint) {
        Ok(_) => Ok(socket),
        Err(Error::Bind { source, .. }) => Err(source.kind()),
        Err(error) => panic!("{error}"),
    }
}

fn a_live_path_is_in_use(peer: Peer) {
    let endpoint = Transport::Ipc.vacant();
    let first = Process::server(peer, SocketType::Rep, "first", &endpoint);
    let client = |name| Party::new(Peer::Ours, SocketType::Req, name).connect(&endpoint);
    let mut old = client("old");
    first.converse("first", SocketType::Rep, &mut old);
    assert_eq!(bind(&endpoint).err(), Some(ErrorKind::AddrInUse));
    first.converse("first", SocketType::Rep, &mut client("new"));
    first.converse("first", SocketType::Rep, &mut old);
}

fn the_path_of_a_frozen_process_is_in_use(peer: Peer) {
    let endpoint = Transport::Ipc.vacant();
    let first = Process::server(peer, SocketType::Rep, "first", &endpoint);
    first.freeze();
    // More often than libzmq's backlog has places.
    (0..200).for_each(|_| assert_eq!(bind(&endpoint).err(), Some(ErrorKind::AddrInUse)));
}

fn the_file_of_a_killed_process_is_replaced(peer: Peer) {
    let endpoint = Transport::Ipc.vacant();
    drop(Process::server(peer, SocketType::Pull, "", &endpoint));
    assert!(path(&endpoint).exists());
    let mut pull = bind(&endpoint).unwrap();
    let _push = Process::client(peer, SocketType::Push, "hello", &endpoint);
    assert_eq!(&pull.recv_timeout(PATIENCE).unwrap()[0], b"hello");
}

fn other_files_survive() {
    let [file, folder, link] = [(); 3].map(|()| Transport::Ipc.vacant());
    fs::write(path(&file), "precious").unwrap();
    fs::create_dir(path(&folder)).unwrap();
    std::os::unix::fs::symlink(path(&file), path(&link)).unwrap();
    for endpoint in [&file, &folder, &link] {
        assert_eq!(bind(endpoint).err(), Some(ErrorKind::AlreadyExists));
    }
    assert_eq!(fs::read(path(&link)).unwrap(), b"precious");
    assert!(path(&folder).is_dir());
}

fn close_removes_only_its_own_file() {
    let endpoint = Transport::Ipc.vacant();
    bind(&endpoint).unwrap().close().unwrap();
    assert!(!path(&endpoint).exists());

    let ours = bind(&endpoint).unwrap();
    // libzmq takes over whatever is there.
    let _usurper = Party::new(Peer::Libzmq, SocketType::Pull, "").bind(&endpoint);
    ours.close().unwrap();
    assert!(path(&endpoint).exists());
}

fn of_two_that_bind_at_once_one_fails() {
    let (endpoint, context) = (Transport::Ipc.vacant(), context());
    for _ in 0..1000 {
        drop(UnixListener::bind(path(&endpoint)).unwrap());
        let start = Barrier::new(2);
        let bind = || {
            let mut socket = context.socket::<Pull>().unwrap();
            start.wait();
            socket.bind(&endpoint).map(|_| socket)
        };
        let outcomes = thread::scope(|scope| {
            [scope.spawn(bind), scope.spawn(bind)].map(|binder| binder.join().unwrap())
        });
        assert_eq!(outcomes.iter().flatten().count(), 1, "{outcomes:?}");
    }
}

fn of_several_that_bind_a_new_path_one_succeeds() {
    let (endpoint, start) = (Transport::Ipc.vacant(), Barrier::new(4));
    let context = context();
    let bind = || {
        let mut socket = context.socket::<Pull>().unwrap();
        start.wait();
        socket.bind(&endpoint).map(|_| socket)
    };
    for _ in 0..200 {
        let outcomes = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(bind)).map(|binder| binder.join().unwrap())
        });
        assert_eq!(outcomes.iter().flatten().count(), 1);
    }
}

/// Our PONG fails, and a link that cannot be written to is read past the queue limit.
fn a_peer_that_refuses_our_bytes_cannot_flood() {
    let endpoint = Transport::Ipc.vacant();
    let _pull = bind(&endpoint).unwrap();
    let messages = [1, 0, 0, 0].repeat(256 * KIB);
    gauges::cap_memory(80 * MIB);
    let mut peer = UnixStream::connect(path(&endpoint)).unwrap();
    peer.set_write_timeout(Some(ms(500))).unwrap();
    socket2::SockRef::from(&peer).set_send_buffer_size(8 * MIB).unwrap();
    peer.write_all(&raw::handshake("PUSH")).unwrap();
    peer.read_exact(&mut vec![0; raw::handshake("PULL").len()]).unwrap();
    peer.shutdown(Shutdown::Read).unwrap();
    let flood = peer.write_all(&[&raw::command("PING", &[0; 2])[..], &messages].concat());
    assert!(flood.and_then(|()| (0..300).try_for_each(|_| peer.write_all(&messages))).is_err());
}
