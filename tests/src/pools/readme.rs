//! The README's lines for a pool, as they are typed after `./dev up`.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use tempfile::TempDir;

use crate::support::{Server, assert_contains, clew};

#[tokio::test]
async fn the_readmes_first_job_works_as_typed() {
    let blocks = include_str!("../../../README.md").split("```");
    let mut scripts = blocks.filter_map(|block| block.strip_prefix("sh\n"));
    let lines = scripts.find(|script| script.contains("clew pool set")).unwrap();
    let (server, checkout) = (Server::start().await, TempDir::new().unwrap());
    fs::create_dir(checkout.path().join("target")).unwrap();
    let programs = Path::new(clew().get_program()).parent().unwrap().to_owned();
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples");
    for (real, name) in
        [(&programs, "target/quick"), (&examples, "examples"), (&server.data_dir, ".clew")]
    {
        symlink(real, checkout.path().join(name)).unwrap();
    }

    // Waiting for the runner makes its failure the script's.
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{lines}wait $!")]).current_dir(&checkout).env_clear();
    shell.env("PATH", "/usr/bin:/bin").env("HOME", checkout.path()).env("CLEW_SERVER", &server.url);
    let output = shell.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{printed}");
    assert_contains(&printed, &["completed", r#""words": 3"#]);
}
