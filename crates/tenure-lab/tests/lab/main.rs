//! The lab's own tests.

mod cleanup;
mod smoke;
mod tools;
