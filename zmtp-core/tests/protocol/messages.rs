//! Owned and borrowed messages.

use proptest::prelude::*;
use zmtp_core::{Message, MessageRef};

use crate::support::*;

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn every_way_to_make_a_message_gives_the_same_frames(frames in frames()) {
        let encoded = encode(&frames);
        let (borrowed, _) = MessageRef::split(&encoded).unwrap();
        assert_eq!((borrowed.len(), borrowed.first()), (frames.len(), &frames[0][..]));
        assert_eq!(MessageRef::split(&encoded[..encoded.len() - 1]), None);
        let taken_over = Message::from_encoded(encoded.clone().into()).unwrap();
        for owned in [borrowed.into(), frames.iter().collect(), taken_over] {
            assert_eq!((owned.as_ref(), owned.len()), (borrowed, frames.len()));
            for index in 0..=frames.len() {
                let frame = frames.get(index).map(Vec::as_slice);
                assert_eq!((owned.get(index), borrowed.get(index)), (frame, frame));
            }
        }
    }
}

#[test]
fn no_size_is_cut_where_inline_storage_ends() {
    for len in 0..300 {
        let body = vec![7; len];
        let owned = Message::from(MessageRef::split(&encode([&body])).unwrap().0);
        assert_eq!(owned[0], body);
    }
}

#[test]
fn only_exactly_one_message_is_taken_over() {
    let more = b"\x01\x01a".to_vec();
    for bytes in
        [vec![], more.clone(), encode(["a"]).repeat(2), pong(b""), [more, pong(b"")].concat()]
    {
        assert_eq!(Message::from_encoded(bytes.into()), None);
    }
}

#[test]
fn messages_differ_by_their_frames_and_not_by_their_encoding() {
    let long_form = Message::from_encoded(b"\x02\0\0\0\0\0\0\0\x02ab"[..].into()).unwrap();
    assert_eq!(long_form, Message::from_iter(["ab"]));
    assert_ne!(long_form, Message::from_iter(["a", "b"]));
    assert_ne!(long_form, ["ab", ""]);
}

#[test]
fn no_frames_make_one_empty_frame() {
    assert_eq!(Message::from_iter([""; 0]), [""]);
}

#[test]
#[should_panic(expected = "the message has no frame 1")]
fn indexing_past_the_end_says_so() {
    let _ = &Message::from_iter(["only"])[1];
}

#[test]
fn debug_escapes_the_frames() {
    assert_eq!(format!("{:?}", Message::from_iter(["a\"\n", "\x1b"])), r#"["a\"\n", "\x1b"]"#);
}
