//! Lists the files under `templates/`, for `init` to embed.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// A link to the repository's one copy, which `cargo package` follows.
const CONTROLLER_CHART: &str = "common/charts/tenure";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let top = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("templates");
    if !top.join(CONTROLLER_CHART).is_dir() {
        return Err("the checkout has no symbolic links; clone with -c core.symlinks=true".into());
    }
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=templates/{CONTROLLER_CHART}/");
    let mut table = String::new();
    for file in files_under(&top)? {
        let name = file.strip_prefix(&top)?.to_string_lossy().replace('\\', "/");
        writeln!(table, "({name:?}, include_str!({file:?})),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("templates.rs"), format!("&[{table}]"))?)
}

fn files_under(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}
