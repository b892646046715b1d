//! Writes, bootstraps and recovers a two-layer platform.
