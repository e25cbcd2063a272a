//! A stand-in for GitHub, with the repository `acme/shop`: real git, and the part of the REST API
//! that the recipe uses.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, Uri},
    routing::{get, patch, post, put},
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinHandle};

/// Tokens, each of which may do what the manual's table gives it.
pub const CODER: &str = "github_pat_of_the_coder";
pub const CLEW: &str = "github_pat_of_clew";
pub const MERGER: &str = "github_pat_of_the_merge_job";

/// So that git reads none of the developer's settings.
pub const GIT_SETTINGS: [(&str, &str); 6] = [
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_AUTHOR_NAME", "Somebody"),
    ("GIT_AUTHOR_EMAIL", "somebody@acme.example"),
    ("GIT_COMMITTER_NAME", "Somebody"),
    ("GIT_COMMITTER_EMAIL", "somebody@acme.example"),
];

pub struct GitHub {
    /// In place of `https://api.github.com`.
    pub api: String,
    /// It has `acme/shop.git`.
    pub folder: TempDir,
    repository: Shared,
    task: JoinHandle<()>,
}

#[derive(Default)]
pub struct Repository {
    path: PathBuf,
    /// Numbered from [`FIRST_PULL`].
    pub pulls: Vec<Pull>,
    /// On the issue.
    pub comments: Vec<String>,
    /// The commits whose CI was reported as completed, each with its conclusion.
    pub conclusions: Vec<(String, &'static str)>,
    /// A branch and a commit: a push that lands just after the pull requests are next listed.
    pub late_push: Option<(String, String)>,
    times_asked: HashMap<String, usize>,
}

pub struct Pull {
    pub head: String,
    pub base: String,
    pub is_open: bool,
}

type Shared = Arc<Mutex<Repository>>;
type Reply = Result<(StatusCode, Json<Value>), (StatusCode, Json<Value>)>;

/// Issues and pull requests share their numbers.
const FIRST_PULL: usize = 43;

impl GitHub {
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("acme/shop.git");
        fs::create_dir_all(&path).unwrap();
        let repository = Repository { path, ..Repository::default() };
        repository.sh(r#"git init -q --bare -b main
            total=$(echo 'echo "$1"' | git hash-object -w --stdin)
            tree=$(printf '100644 blob %s\ttotal.sh\n' "$total" | git mktree)
            git branch main "$(git commit-tree -m 'Add up a cart' "$tree")""#);

        let repository = Arc::new(Mutex::new(repository));
        let routes = Router::new()
            .route("/actions/workflows/test.yml/runs", get(list_runs))
            .route("/issues/42/comments", post(comment))
            .route("/pulls", get(list_pulls).post(open_pull))
            .route("/pulls/{number}", patch(update_pull))
            .route("/pulls/{number}/merge", put(merge));
        let router = Router::new().nest("/repos/acme/shop", routes).with_state(repository.clone());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api = format!("http://{}", listener.local_addr().unwrap());
        let task = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { api, folder, repository, task }
    }

    pub fn repository(&self) -> MutexGuard<'_, Repository> {
        self.repository.lock().unwrap()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// An `issues` event: a maintainer has labelled an outsider's issue, or taken the label off.
pub fn issue_event(action: &str, label: &str, body: Option<&str>) -> Value {
    json!({
        "action": action,
        "label": {"id": 208_045_946, "name": label},
        "issue": {
            "id": 2_400_000_042_u64, "number": 42, "state": "open",
            "title": "The total leaves out shipping", "body": body,
            "user": {"login": "customer", "type": "User"}, "author_association": "NONE",
            "created_at": "2026-03-02T09:30:00Z", "updated_at": "2026-03-02T09:34:00Z",
        },
        "repository": {
            "name": "shop", "full_name": "acme/shop", "default_branch": "main",
            "owner": {"login": "acme", "type": "Organization"},
        },
        "sender": {"login": "maintainer", "type": "User"},
    })
}

impl Repository {
    /// What a script prints in the repository's folder, if it succeeds.
    fn try_sh(&self, script: &str) -> Option<String> {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.path).envs(GIT_SETTINGS);
        let output = shell.output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().into())
    }

    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).expect(script)
    }

    pub fn head_of(&self, branch: &str) -> String {
        self.sh(&format!("git rev-parse refs/heads/{branch}"))
    }

    pub fn push(&self, branch: &str, commit: &str) {
        self.sh(&format!("git update-ref refs/heads/{branch} {commit}"));
    }

    /// The CI's one test, on the commit's own code.
    fn conclusion(&self, commit: &str) -> &'static str {
        let total = self.try_sh(&format!("git show {commit}:total.sh | sh -s 10 5"));
        if total.as_deref() == Some("15") { "success" } else { "failure" }
    }

    fn show_pull(&self, index: usize) -> Value {
        let Pull { head, base, is_open } = &self.pulls[index];
        json!({
            "number": FIRST_PULL + index, "state": if *is_open { "open" } else { "closed" },
            "head": {"ref": head, "sha": self.head_of(head)}, "base": {"ref": base},
        })
    }
}

fn refusal(status: StatusCode, message: &str) -> (StatusCode, Json<Value>) {
    (status, Json(json!({"message": message})))
}

/// GitHub refuses a request with no `User-Agent`, too.
fn admit(headers: &HeaderMap, tokens: &[&str]) -> Result<(), (StatusCode, Json<Value>)> {
    let token =
        headers.get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    match headers.contains_key("user-agent") && token.is_some_and(|it| tokens.contains(&it)) {
        true => Ok(()),
        false => Err(refusal(StatusCode::FORBIDDEN, "Resource not accessible")),
    }
}

fn filters(uri: &Uri) -> HashMap<String, String> {
    url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

/// A push has no run when it is first asked about, then one under way, and then a completed one.
async fn list_runs(State(shared): State<Shared>, headers: HeaderMap, uri: Uri) -> Reply {
    admit(&headers, &[CLEW, CODER])?;
    let (mut repository, filters) = (shared.lock().unwrap(), filters(&uri));
    let (commit, branch) = (&filters["head_sha"], &filters["branch"]);
    let is_pushed = repository.try_sh(&format!("git merge-base --is-ancestor {commit} {branch}"));
    let asked = repository.times_asked.entry(commit.clone()).or_default();
    *asked += 1;
    let (status, conclusion) = match *asked {
        asked if asked == 1 || is_pushed.is_none() || filters["event"] != "push" => {
            return Ok((StatusCode::OK, Json(json!({"total_count": 0, "workflow_runs": []}))));
        }
        2 => ("in_progress", None),
        _ => ("completed", Some(repository.conclusion(commit))),
    };
    repository.conclusions.extend(conclusion.map(|it| (commit.clone(), it)));
    repository.conclusions.dedup();
    let run = json!({
        "event": "push", "path": ".github/workflows/test.yml", "head_branch": branch,
        "head_sha": commit, "status": status, "conclusion": conclusion,
    });
    Ok((StatusCode::OK, Json(json!({"total_count": 1, "workflow_runs": [run]}))))
}

/// GitHub reads a body as JSON whatever its content type, as its own examples with `curl -d` need.
fn field(body: &str, name: &str) -> Option<String> {
    serde_json::from_str::<Value>(body).unwrap()[name].as_str().map(String::from)
}

async fn comment(State(shared): State<Shared>, headers: HeaderMap, body: String) -> Reply {
    admit(&headers, &[CODER])?;
    let text = field(&body, "body").unwrap();
    shared.lock().unwrap().comments.push(text.clone());
    Ok((StatusCode::CREATED, Json(json!({"body": text}))))
}

async fn open_pull(State(shared): State<Shared>, headers: HeaderMap, body: String) -> Reply {
    admit(&headers, &[CODER, MERGER])?;
    let mut repository = shared.lock().unwrap();
    let [head, base] = ["head", "base"].map(|name| field(&body, name).unwrap());
    repository.pulls.push(Pull { head, base, is_open: true });
    Ok((StatusCode::CREATED, Json(repository.show_pull(repository.pulls.len() - 1))))
}

async fn update_pull(
    State(shared): State<Shared>,
    Path(number): Path<usize>,
    headers: HeaderMap,
    body: String,
) -> Reply {
    admit(&headers, &[CODER, MERGER])?;
    let mut repository = shared.lock().unwrap();
    repository.pulls[number - FIRST_PULL].is_open = field(&body, "state").unwrap() == "open";
    Ok((StatusCode::OK, Json(repository.show_pull(number - FIRST_PULL))))
}

/// The open ones, newest first.
async fn list_pulls(State(shared): State<Shared>, headers: HeaderMap, uri: Uri) -> Reply {
    admit(&headers, &[CODER, MERGER])?;
    let (mut repository, filters) = (shared.lock().unwrap(), filters(&uri));
    let is_asked =
        |it: &Pull| it.is_open && filters.get("base").is_none_or(|base| *base == it.base);
    let listed = repository.pulls.iter().enumerate().rev().filter(|(_, pull)| is_asked(pull));
    let listed = listed.map(|(index, _)| repository.show_pull(index)).collect();
    if let Some((branch, commit)) = repository.late_push.take() {
        repository.push(&branch, &commit);
    }
    Ok((StatusCode::OK, Json(listed)))
}

/// Without `sha` it merges whatever the branch has now.
async fn merge(
    State(shared): State<Shared>,
    Path(number): Path<usize>,
    headers: HeaderMap,
    body: String,
) -> Reply {
    admit(&headers, &[MERGER])?;
    let mut repository = shared.lock().unwrap();
    let Pull { head, base, is_open } = &repository.pulls[number - FIRST_PULL];
    let head = repository.head_of(head);
    if !is_open {
        return Err(refusal(StatusCode::METHOD_NOT_ALLOWED, "Pull Request is not mergeable"));
    }
    if field(&body, "sha").is_some_and(|sha| sha != head) {
        return Err(refusal(StatusCode::CONFLICT, "Head branch was modified"));
    }
    let merged = repository.sh(&format!("git commit-tree -m Merge -p {base} -p {head} {head}:"));
    repository.push(base, &merged);
    repository.pulls[number - FIRST_PULL].is_open = false;
    let message = "Pull Request successfully merged";
    Ok((StatusCode::OK, Json(json!({"sha": merged, "merged": true, "message": message}))))
}
