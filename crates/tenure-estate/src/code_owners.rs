//! Reads the CODEOWNERS files of the given checkouts.

use tenure_model::code_owners::CodeOwners;

use crate::Reader;

pub(crate) fn read(_reader: &Reader) -> CodeOwners {
    CodeOwners::default()
}
