//! Who must review a change to each path.

#[derive(Clone, Debug, Default)]
pub struct CodeOwners {}
