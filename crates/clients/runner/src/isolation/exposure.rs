//! Where an agent with no isolation could read the token.

use std::{
    fs,
    path::{Path, PathBuf},
    process,
};

/// Far more than a file of tokens holds.
const LARGEST_FILE: u64 = 1 << 20;

/// Looks in the `hidden` files, in the files of the `hidden` folders, and in the environment and
/// the arguments of other processes, such as the one that started us.
pub(super) fn find(token: &str, hidden: &[PathBuf], processes: &Path) -> Option<PathBuf> {
    let inside = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let files =
        hidden.iter().flat_map(|path| inside(path).map(|it| it.path()).chain([path.clone()]));
    let is_other = |name: &str| name.parse().is_ok_and(|id: u32| id != process::id());
    let others = inside(processes).filter(|it| it.file_name().to_str().is_some_and(is_other));
    let theirs = others.flat_map(|it| ["environ", "cmdline"].map(|file| it.path().join(file)));
    files.chain(theirs).find(|file| {
        file.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE)
            && fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(token))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_is_found_in_a_file_a_folder_or_another_process() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).map(|()| path).unwrap()
        };
        let (file, login) = (write("token", "first\n"), write("clew/logins.json", "[\"second\"]"));
        let parent = write("proc/0/environ", "A=b\0CLEW_TOKEN=third\0");
        write(&format!("proc/{}/environ", process::id()), "CLEW_TOKEN=ours\0");
        let hidden = [file.clone(), root.path().join("clew")];
        let found = ["first", "second", "third", "ours"]
            .map(|token| find(token, &hidden, &root.path().join("proc")));
        assert_eq!(found, [Some(file), Some(login), Some(parent), None]);
    }
}
