//! `include_dir!` notices a changed template, but not a new one.

fn main() {
    println!("cargo::rerun-if-changed=templates");
}
