//! The flags and the dialogue that every writing command shares.
