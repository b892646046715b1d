//! Cuts one page of a list into its items as it arrives, so that no page is ever held whole.

mod json;
mod protobuf;

pub(super) use self::json::Json;
pub(super) use self::protobuf::Protobuf;
use crate::{ClusterError, Result};

/// How much is gathered before it is cut.
const BATCH_BYTES: usize = 128 << 10;

/// An encoding of lists, and how far into one the reading has come.
pub(super) trait Format: Default {
    type Item: Send + 'static;

    /// Takes one piece off the front of `rest`. A step that fails has changed nothing but `rest`.
    fn step(&mut self, rest: &mut &[u8], items: &mut Vec<Self::Item>) -> Result<(), Stop>;

    /// The next page's token, which is empty after the last page. Fails unless the list has ended.
    fn token(self) -> Result<String>;
}

/// Why a step could not be taken.
pub(super) enum Stop {
    Hungry,
    Malformed,
}

#[derive(Default)]
pub(super) struct Page<F> {
    format: F,
    uncut: Vec<u8>,
    /// What the last cut left over: the start of an item.
    left: usize,
}

impl<F: Format> Page<F> {
    /// Takes more of the answer, and gives the items that are ready.
    pub(super) fn push(&mut self, bytes: &[u8]) -> Result<Vec<F::Item>> {
        self.uncut.extend_from_slice(bytes);
        // Waiting for twice the leftover keeps a huge item from being scanned again and again.
        if self.uncut.len() < BATCH_BYTES.max(2 * self.left) { Ok(Vec::new()) } else { self.cut() }
    }

    /// Gives the last items, and the next page's token.
    pub(super) fn finish(mut self) -> Result<(Vec<F::Item>, String)> {
        Ok((self.cut()?, self.format.token()?))
    }

    fn cut(&mut self) -> Result<Vec<F::Item>> {
        let (mut rest, mut items) = (self.uncut.as_slice(), Vec::new());
        loop {
            let mut after = rest;
            match self.format.step(&mut after, &mut items) {
                Ok(()) => rest = after,
                Err(Stop::Hungry) => break,
                Err(Stop::Malformed) => return Err(ClusterError::unexpected()),
            }
        }
        self.left = rest.len();
        self.uncut.drain(..self.uncut.len() - self.left);
        Ok(items)
    }

    /// Cuts after the first part, however short it is.
    #[cfg(test)]
    fn read(first: &[u8], second: &[u8]) -> Result<(Vec<F::Item>, String)> {
        let mut page = Self::default();
        let mut items = page.push(first)?;
        items.extend(page.cut()?);
        items.extend(page.push(second)?);
        let (last, token) = page.finish()?;
        items.extend(last);
        Ok((items, token))
    }
}
