//! Differences and their causes.
