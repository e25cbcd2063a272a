//! The pool's token is out of an agent's reach, for root and for an ordinary user.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    process::Command,
};

use serde_json::json;

use super::{ANSWER, Host, Running};
use crate::support::{Server, assert_contains, clew, workflows::echo};

const NOBODY: u32 = 65534;
/// Copies what it can of its environment, its runner's, and the files that hold the token. It also
/// moves one of them, so that its second step finds it elsewhere.
const CURIOUS: &str = r#"cd "$HOST"; umount secrets/token config/clew .clew 2>/dev/null
    { env; cat secrets/token moved/token config/clew/logins.json .clew/agent-token extra ordinary
      cat "/proc/$(cat pid)/environ" "/proc/$(cat pid)/root$HOST/extra"; } >>found 2>/dev/null
    mv secrets moved; cat moved/token >>found 2>/dev/null
    cat state/clew/workspaces/coders/other/file >>others 2>/dev/null"#;

/// What the agent found, or `None` if this machine does not give the isolation.
async fn search(server: &Server, options: &[&str], user: Option<u32>) -> Option<(Host, String)> {
    let host = Host::at(server, json!({})).await;
    let login = json!({"logins": [{"server": server.url, "token": host.token}]}).to_string();
    for (name, text) in [
        ("secrets/token", &*host.token),
        ("config/clew/logins.json", &login),
        (".clew/agent-token", &host.token),
        ("extra", &host.token),
        ("ordinary", "An ordinary file"),
        ("pid", ""),
        ("state/clew/workspaces/coders/other/file", "Another run's"),
    ] {
        fs::create_dir_all(host.path(name).parent().unwrap()).unwrap();
        fs::write(host.path(name), text).unwrap();
    }
    let mut program = clew();
    if let Some(user) = user {
        // The build may lie in a folder that only root can enter.
        let (built, copy) = (program.get_program().to_owned(), host.path("clew"));
        fs::hard_link(&built, &copy).or_else(|_| fs::copy(&built, &copy).map(drop)).unwrap();
        give(host.folder.path(), user);
        program = Command::new(copy);
        program.uid(user).gid(user).env_clear().env("PATH", "/usr/bin:/bin");
    }
    let agent = format!("{CURIOUS}; {ANSWER}");
    let more =
        ["--once", "--token-file", "secrets/token", "--hide", "extra", "--", "sh", "-c", &agent];
    let mut command = host.prepare(program, &[options, &more].concat());
    command.env("A_COPY", format!("Bearer {}", host.token));
    let runner = Running::start(command);
    fs::write(host.path("pid"), runner.0.pid().unwrap().to_string()).unwrap();
    host.start(echo()).await;
    if runner.says("solation").await.contains("does not give") {
        return None;
    }
    runner.exits(0).await;
    let found = String::from_utf8_lossy(&fs::read(host.path("found")).unwrap()).into_owned();
    assert_contains(&found, &["CLEW_RUN=", "An ordinary file"]);
    Some((host, found))
}

fn give(path: &std::path::Path, user: u32) {
    if !path.ends_with("clew") || path.is_dir() {
        chown(path, Some(user), Some(user)).unwrap();
    }
    fs::read_dir(path).into_iter().flatten().for_each(|entry| give(&entry.unwrap().path(), user));
}

#[tokio::test]
async fn an_agent_finds_the_pools_token_in_no_variable_file_or_process() {
    let server = Server::start().await;
    let other_user = rustix::process::geteuid().is_root().then_some(Some(NOBODY));
    for user in [None].into_iter().chain(other_user) {
        let (host, found) = search(&server, &[], user).await.unwrap();
        assert!(!found.contains(&host.token), "by default, as {user:?}");

        for isolation in ["namespaces", "landlock"] {
            match search(&server, &["--isolation", isolation], user).await {
                Some((host, found)) => {
                    assert!(!found.contains(&host.token), "with {isolation}, as {user:?}");
                    assert!(host.path("moved/token").exists());
                    assert!(host.read("others").is_empty(), "with {isolation}, as {user:?}");
                }
                None => eprintln!("This machine gives no {isolation} to {user:?}."),
            }
        }

        // The search is a real one: with no isolation it finds the files, and still no variable.
        let (host, found) = search(&server, &["--isolation", "none"], user).await.unwrap();
        assert!(found.contains(&host.token) && !host.read("others").is_empty());
        assert!(!found.contains("A_COPY") && !found.contains(&format!("={}", host.token)));
    }
}
