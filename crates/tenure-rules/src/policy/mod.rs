//! Applies levels and waivers to what the rules find.
