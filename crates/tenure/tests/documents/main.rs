//! The Markdown and HTML that `map`, `check` and `drift` write, and how they treat a terminal.

mod drift;
mod markdown;
mod page;
mod pieces;
mod terminal;
