//! Gathers the desired and live objects that drift compares.
