//! How a pin is recorded, and whether it would hold.
