//! The step runner, and the steps that resolve, pause and pin.
