//! Runs the tests, benchmarks and generators.
fn main() {}
