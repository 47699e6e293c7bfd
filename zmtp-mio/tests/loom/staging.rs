use std::sync::{Arc, Weak};

use loom::thread;

use crate::{
    check,
    gate::Gate,
    stage::{self, Drain},
    sync::{Barrier, Mutex, lock},
};

struct Sent {
    drain: Drain,
    bytes: Vec<u8>,
    messages: usize,
}

impl Sent {
    fn new(drain: Drain) -> Self {
        Self { drain, bytes: Vec::new(), messages: 0 }
    }

    fn flush(&mut self) {
        if let Some((bytes, messages)) = self.drain.take() {
            self.bytes.extend_from_slice(&bytes);
            self.messages += messages;
        }
    }
}

#[test]
fn a_drain_sees_whole_messages_and_never_races_with_the_appender() {
    check(4, || {
        let (mut appender, drain) = stage::chunk(5, Weak::new());
        let sender = thread::spawn(move || {
            assert!(appender.append(|draft| draft.put(b"a").and_then(|()| draft.put(b"b"))));
            // What a message that does not fit has written is overwritten by the next.
            assert!(!appender.append(|draft| draft.put(b"x").and_then(|()| draft.put(b"yyy"))));
            assert!(appender.append(|draft| draft.put(b"cde")));
        });
        let mut sent = Sent::new(drain);
        for _ in 0..2 {
            sent.flush();
            assert_eq!(sent.bytes, ["", "ab", "abcde"][sent.messages].as_bytes());
        }
        sender.join().unwrap();
        sent.flush();
        assert_eq!((&sent.bytes[..], sent.messages), (&b"abcde"[..], 2));
    });
}

#[test]
fn no_message_is_left_behind_when_the_ticks_stop() {
    check(4, || {
        let (mut appender, drain) = stage::chunk(2, Weak::new());
        let shared = Arc::new((Gate::new(Barrier), Mutex::new(Sent::new(drain))));
        shared.0.open();
        let last_tick = thread::spawn({
            let shared = shared.clone();
            move || {
                let mut sent = lock(&shared.1);
                assert!(shared.0.shut());
                sent.flush();
            }
        });
        for message in [b"a", b"b"] {
            assert!(appender.append(|draft| draft.put(message)));
            if !shared.0.is_still_open() {
                lock(&shared.1).flush();
            }
        }
        last_tick.join().unwrap();
        assert_eq!(lock(&shared.1).bytes, b"ab");
    });
}
