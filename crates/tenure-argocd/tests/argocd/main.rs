mod generate;
mod parity;
mod render;
mod support;
