//! Differences between desired and live objects, and their causes.
