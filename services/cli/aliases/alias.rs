//! Cargo makes no links, so in a build a service's name is a program that becomes the `clew` beside
//! it. The image and the archive have links instead.

use std::{env, io, os::unix::process::CommandExt, process::Command};

pub(crate) fn become_clew() -> io::Result<()> {
    let mut clew = Command::new(env::current_exe()?.with_file_name("clew"));
    Err(clew.arg0(env!("CARGO_BIN_NAME")).args(env::args_os().skip(1)).exec())
}
