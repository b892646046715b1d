//! Stores evidence, and reads it back.
