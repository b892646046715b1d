//! Man pages.

use std::io::Result;
use std::path::Path;

use clap::Command;
use clap_mangen::Man;

pub(super) fn page(command: &Command) -> Result<String> {
    let mut page = Vec::new();
    let source = concat!("tenure ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone()).source(source).render(&mut page)?;
    // The examples are laid out in columns, which filling would undo.
    Ok(String::from_utf8_lossy(&page).replace(".SH EXTRA\n", ".SH NOTES\n.nf\n"))
}

/// Writes the page of a command and those of the commands under it.
pub(super) fn write(command: &Command, dir: &Path) -> Result<()> {
    std::fs::create_dir_all(dir)?;
    std::fs::write(dir.join(Man::new(command.clone()).get_filename()), page(command)?)?;
    let mut inner = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    inner.try_for_each(|inner| write(inner, dir))
}
