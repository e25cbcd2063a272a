//! Landlock, which needs no privilege, and which container runtimes allow.
//!
//! It can only grant. So a path is hidden by granting all that lies beside it, and beside each
//! folder above it. A process under it can also inspect no process outside it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use landlock::{
    AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};

use crate::guard::Plan;

pub(super) fn make(Plan { folder, hidden, .. }: &Plan) -> Result<()> {
    let mut readable = vec![folder.clone()];
    // The other runs' folders hold their work, and their claims' tokens.
    let hidden = Vec::from_iter(hidden.iter().cloned().chain(folder.parent().map(Into::into)));
    gather(Path::new("/"), &hidden, &mut readable)?;
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        // Unless `Refer` is granted, no file can be moved to another folder.
        .handle_access(AccessFs::ReadFile | AccessFs::Refer)?
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::Signal)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
        .restrict_self()?;
    Ok(())
}

/// A link is passed over, since a grant on it would be one on its target.
fn gather(path: &Path, hidden: &[PathBuf], readable: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_symlink() || hidden.iter().any(|it| it == path) {
        return Ok(());
    }
    if hidden.iter().any(|it| it.starts_with(path)) {
        return fs::read_dir(path)?.try_for_each(|entry| gather(&entry?.path(), hidden, readable));
    }
    readable.push(path.into());
    Ok(())
}
