//! Ownership rules, as pure functions of the estate.
