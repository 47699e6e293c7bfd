//! From the bytes of a file to UTF-8.

use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

pub(crate) type Decoded<R> = DecodeReaderBytes<Prompt<R>, Vec<u8>>;

/// Turns UTF-16 with a byte-order mark into UTF-8 and drops any mark. Other bytes pass unchanged.
pub(crate) fn decode<R: Read>(reader: R) -> Decoded<R> {
    let reader = Prompt { reader, awaited: 3, pause: false };
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// The decoder holds back the start of its input until it has three bytes or an empty read. This
/// gives it the empty read after a first line that is shorter, so that the line does not wait.
#[derive(Debug)]
pub(crate) struct Prompt<R> {
    reader: R,
    /// How many bytes the decoder still waits for.
    awaited: usize,
    pause: bool,
}

impl<R: Read> Read for Prompt<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.pause) {
            self.awaited = 0;
            return Ok(0);
        }
        let len = self.reader.read(buffer)?;
        self.awaited = self.awaited.saturating_sub(len);
        self.pause = self.awaited > 0 && matches!(buffer[..len], [.., b'\n' | b'\r']);
        Ok(len)
    }
}
