//! Secrets stay out, limits hold, and a run that is cut short leaves nothing behind.

mod endings;
mod limits;
mod parsers;
mod peers;
mod pieces;
mod secrets;
