//! Compiles every page of `docs/` into the program, for `help` and the console.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let docs = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../docs");
    println!("cargo::rerun-if-changed=../../docs");
    let mut pages = Vec::new();
    for entry in fs::read_dir(docs)? {
        let file = entry?.file_name();
        if let Some(name) = file.to_str().and_then(|file| file.strip_suffix(".md")) {
            let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/{name}.md")"#);
            pages.push(format!("({name:?}, include_str!({path})),"));
        }
    }
    pages.sort();
    fs::write(Path::new(&env::var("OUT_DIR")?).join("pages.rs"), format!("&[{}]", pages.concat()))?;
    Ok(())
}
