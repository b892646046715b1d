//! The lab's own tests.

mod tools;
