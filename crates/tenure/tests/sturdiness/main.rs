//! Secrets stay out, limits hold, and a run that is cut short leaves nothing behind.

mod endings;
mod limits;
mod pieces;
mod secrets;
