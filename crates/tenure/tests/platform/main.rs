//! `init`, `bootstrap` and `recover`, through the real binary.

mod init;
mod lifecycle;
mod other_estates;
mod scene;
