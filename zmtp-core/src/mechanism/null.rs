use super::{Next, Output, Step};
use crate::{Error, wire::Metadata};

pub(super) struct ExpectReady;

impl Step for ExpectReady {
    fn expects(&self) -> &'static str {
        "READY"
    }

    /// Both sides send READY without waiting, as libzmq does.
    fn open(&self, output: &mut Output<'_>) -> Result<(), Error> {
        output.announce("READY");
        Ok(())
    }

    fn receive(self: Box<Self>, data: &[u8], _: &mut Output<'_>) -> Result<Next, Error> {
        Ok(Next::Done(Metadata::parse(data)?, None))
    }
}

/// Without CURVE, no connection has a cipher.
#[cfg(not(feature = "curve"))]
pub(crate) enum Cipher {}

#[cfg(not(feature = "curve"))]
impl Cipher {
    pub(crate) const OVERHEAD: usize = 0;

    pub(crate) fn seal(&mut self, _: &[u8], _: &mut Vec<u8>) {
        match *self {}
    }

    pub(crate) fn open(&mut self, _: &mut [u8]) -> Result<crate::wire::frame::Kind, Error> {
        match *self {}
    }
}
