//! Reads live objects, field managers and Helm records.
