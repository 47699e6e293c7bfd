//! Which messages a subscriber wants, and where their topic ends.

use wildmatch::WildMatch;
use zmtp_core::Trie;

#[derive(Debug)]
pub(super) enum Filter {
    /// The socket has matched the only prefix, which has this length.
    Prefix(usize),
    Prefixes(Trie<()>),
    Channels(Vec<WildMatch>),
}

impl Filter {
    /// The filter, and the subscriptions that it needs.
    pub(super) fn new(mut prefixes: Vec<Vec<u8>>, channels: &[String]) -> (Self, Vec<Vec<u8>>) {
        if !channels.is_empty() {
            let literal_start = |pattern: &String| {
                pattern.bytes().take_while(|byte| !matches!(byte, b'*' | b'?')).collect()
            };
            let patterns = channels.iter().map(|pattern| WildMatch::new(pattern)).collect();
            return (Self::Channels(patterns), channels.iter().map(literal_start).collect());
        }
        if prefixes.len() < 2 {
            let only = prefixes.pop().unwrap_or_default();
            return (Self::Prefix(only.len()), vec![only]);
        }
        let mut trie = Trie::new();
        for prefix in &prefixes {
            trie.insert(prefix, ());
        }
        (Self::Prefixes(trie), prefixes)
    }

    /// Whether a topic that passed the socket's subscriptions is wanted.
    #[inline]
    pub(super) fn wants(&self, topic: &[u8]) -> bool {
        let Self::Channels(patterns) = self else {
            return true;
        };
        let topic = String::from_utf8_lossy(topic);
        patterns.iter().any(|pattern| pattern.matches(&topic))
    }

    /// Splits a message of one frame into topic and payload.
    #[inline]
    pub(super) fn split<'a>(&self, frame: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        match self {
            Self::Prefix(len) => frame.split_at(frame.len().min(*len)),
            Self::Prefixes(trie) => {
                frame.split_at(trie.longest_match(frame).map_or(0, |(len, _)| len))
            }
            Self::Channels(_) => {
                let (topic, rest) =
                    frame.split_at(memchr::memchr3(b' ', b'{', b'[', frame).unwrap_or(frame.len()));
                (topic, rest.strip_prefix(b" ").unwrap_or(rest))
            }
        }
    }
}
