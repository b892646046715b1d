//! Without signals, Ctrl-C ends the run at once.

pub fn clean_up_on_signals(_on_waiting: fn()) -> std::io::Result<()> {
    Ok(())
}

pub fn yield_to_a_signal() {}

pub(super) fn end_children(_readers: &[u32], _on_waiting: fn()) {}
