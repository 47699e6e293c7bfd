use std::io::IoSlice;

use smallvec::SmallVec;
use zmtp_core::wire::frame;

use crate::{Error, Result, unchecked::stage::Draft};

pub(super) type FrameList<F> = SmallVec<[F; 4]>;

/// Gathers a caller's frames, which have to be gone over more than once.
#[inline]
pub(super) fn gather<F>(frames: impl IntoIterator<Item = F>) -> Result<FrameList<F>> {
    let frames = FrameList::from_iter(frames);
    if frames.is_empty() { Err(Error::NoFrames) } else { Ok(frames) }
}

/// One message on its way out, still in the caller's memory: frames that are encoded already, such
/// as an envelope, and then frames that are not.
pub(super) struct Outgoing<'a, F> {
    pub(super) encoded: [&'a [u8]; 2],
    pub(super) frames: &'a [F],
}

impl<'a> Outgoing<'a, &'a [u8]> {
    #[inline(always)]
    pub(super) fn encoded(first: &'a [u8], second: &'a [u8]) -> Self {
        Self { encoded: [first, second], frames: &[] }
    }
}

impl<'a, F: AsRef<[u8]>> Outgoing<'a, F> {
    #[inline(always)]
    pub(super) fn new(envelope: &'a [u8], frames: &'a [F]) -> Self {
        Self { encoded: [envelope, &[]], frames }
    }

    #[inline(always)]
    pub(super) fn write_to(&self, draft: &mut Draft<'_>) -> Option<()> {
        for encoded in self.encoded {
            if !encoded.is_empty() {
                draft.put(encoded)?;
            }
        }
        for (kind, body) in frame::with_kinds(self.frames) {
            let body = body.as_ref();
            frame::with_header(
                kind,
                body.len(),
                #[inline(always)]
                |header| draft.put(header),
            )?;
            draft.put(body)?;
        }
        Some(())
    }

    /// The encoded size, or a little more.
    pub(super) fn size(&self) -> usize {
        let frames: usize =
            self.frames.iter().map(|body| frame::MAX_HEADER + body.as_ref().len()).sum();
        self.encoded[0].len() + self.encoded[1].len() + frames
    }

    /// The first frame, and whether it is the only one.
    pub(super) fn first_frame(&self) -> (&'a [u8], bool) {
        match self.encoded.into_iter().find_map(frame::split) {
            Some((kind, body, _)) => (body, kind == frame::Kind::Last),
            None => (self.frames.first().map_or(&[], F::as_ref), self.frames.len() == 1),
        }
    }

    /// Calls `write` with the encoded message as non-empty slices, its bodies not copied.
    pub(super) fn with_slices<T>(&self, write: impl FnOnce(&mut [IoSlice<'_>]) -> T) -> T {
        let with_header = |(kind, body): (_, &'a F)| {
            let (body, copy) = (body.as_ref(), SmallVec::<[u8; frame::MAX_HEADER]>::from_slice);
            (frame::with_header(kind, body.len(), copy), body)
        };
        let frames: FrameList<_> = frame::with_kinds(self.frames).map(with_header).collect();
        let pieces = self
            .encoded
            .into_iter()
            .chain(frames.iter().flat_map(|(header, body)| [&header[..], body]));
        let mut slices: SmallVec<[_; 8]> =
            pieces.filter(|piece| !piece.is_empty()).map(IoSlice::new).collect();
        write(&mut slices)
    }
}
