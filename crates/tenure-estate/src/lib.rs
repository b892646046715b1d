//! Runs the readers and merges what they saw.
