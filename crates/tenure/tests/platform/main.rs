//! `init`, `bootstrap` and `recover`, through the real binary.

mod init;
mod kills;
mod lifecycle;
mod other_estates;
mod scene;
mod stuck_sync;
