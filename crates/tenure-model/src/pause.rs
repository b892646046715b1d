//! How a pause is recorded.
