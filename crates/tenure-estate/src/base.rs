//! Reads the sources as they were at another revision.
