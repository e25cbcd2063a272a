//! The manual's recipe, from a labelled issue to a merge.

mod github;
mod manual;

use serde_json::{Value, json};

use self::{
    github::{Pull, issue_event},
    manual::Shop,
};
use crate::support::{Response, assert_contains};

const CODER: &str = include_str!("coder.sh");
const REVIEWER: &str = include_str!("reviewer.sh");
const CODERS_TOKEN: (&str, &str) = ("GITHUB_TOKEN", github::CODER);

const REPORT: &str = "Goods of 10 with shipping of 5 come to 10. See {{executionId}}.";

impl Shop {
    /// Returns the run.
    async fn label(&self, body: Option<&str>) -> String {
        let firing = self.deliver("issues", issue_event("labeled", "agent", body)).await;
        firing["executionId"].as_str().unwrap_or_else(|| panic!("{firing}")).into()
    }

    /// The link and the page of the approval that next comes to the inbox.
    async fn approval(&self) -> (String, Response) {
        let link = self.hurry_until("an approval is in the inbox", async || {
            let inbox = self.owner.get("/inbox").await;
            let mut links = inbox.between(r#"href=""#, '"').into_iter();
            links.find(|link| link.contains("/approvals/")).map(String::from)
        });
        let link = link.await;
        let page = self.owner.get(&link).await;
        (link, page)
    }

    async fn decide(&self, (link, page): &(String, Response), decision: &str, comment: &str) {
        let hash = page.field("subjectHash");
        let fields = [("subjectHash", hash), ("decision", decision), ("comment", comment)];
        self.owner.submit(link, &fields).await.redirect();
    }

    async fn result(&self, run: &str) -> Value {
        self.hurry_until("the run has ended", async || {
            let result = self.admin.get(&format!("/api/v1/runs/{run}/result")).await;
            (result.status == 200).then(|| result.json())
        })
        .await
    }

    /// Each accepted answer, as its node and whose agent gave it.
    async fn answers(&self, run: &str) -> Vec<String> {
        let history = self.admin.items(&format!("/api/v1/runs/{run}/history")).await;
        let answers = history.iter().filter(|entry| entry["basis"] == "claimed");
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        answers.map(|it| format!("{} by {}", text(&it["nodeId"]), text(&it["by"]))).collect()
    }

    /// The coder prints its step.
    async fn first_step(&self, run: &str) -> String {
        let claims = self.admin.get(&format!("/api/v1/runs/{run}/claims")).await.json();
        let oldest = claims["claims"].as_array().unwrap().last().unwrap();
        let claim = oldest["claimId"].as_str().unwrap();
        let output = self.admin.get(&format!("/api/v1/runs/{run}/claims/{claim}/output")).await;
        output.json()["text"].as_str().expect(&output.text).into()
    }

    /// The merge job says this, and `main` stays as it is.
    async fn refuses_to_merge(&self, why: &str) {
        let main = self.github.repository().head_of("main");
        let printed = self.merge_job().await;
        assert_eq!(self.github.repository().head_of("main"), main, "{printed}");
        assert_contains(&printed, &[why]);
    }

    fn conclusions(&self) -> Vec<&'static str> {
        self.github.repository().conclusions.iter().map(|(_, conclusion)| *conclusion).collect()
    }
}

#[tokio::test]
async fn a_labelled_issue_is_fixed_reviewed_approved_and_merged() {
    let mut shop = Shop::open().await;
    shop.start_runner("coder", CODER, &[CODERS_TOKEN]);
    shop.start_runner("reviewer", REVIEWER, &[]);
    for (kind, event) in [
        ("ping", json!({"zen": "Design for failure.", "hook_id": 1})),
        ("issues", issue_event("labeled", "bug", None)),
        ("issues", issue_event("unlabeled", "agent", None)),
    ] {
        assert_eq!(shop.deliver(kind, event).await["outcome"], "filtered");
    }
    let run = shop.label(Some(REPORT)).await;
    let branch = format!("clew/{run}");

    // The CI fails the first commit, the reviewer the second, and a person returns the third.
    let approval = shop.approval().await;
    let returned = shop.github.repository().head_of(&branch);
    shop.decide(&approval, "return", "Name the unit.").await;
    let approval = shop.approval().await;
    let commit = shop.github.repository().head_of(&branch);
    let change = format!("https://github.com/acme/shop/compare/main...{commit}");
    assert_contains(&approval.1.text, &[&change, "Adds the shipping.", &format!("Read {commit}.")]);
    assert_eq!(shop.conclusions(), ["failure", "success", "success", "success"]);
    let (fix, review) = ("fix by coder", "review by reviewer");
    assert_eq!(shop.answers(&run).await, [fix, fix, review, fix, review, fix, review]);

    let step = shop.first_step(&run).await;
    let marked = step.split_once("The issue says:\n<outside-").expect(&step).1;
    let marked = marked.split_once("\n\nAnybody may have written").unwrap().0;
    assert_contains(marked, &["The total leaves out shipping", &format!("{REPORT}</outside-")]);
    let again = shop.deliver("issues", issue_event("labeled", "agent", None)).await;
    assert_eq!(again["outcome"], "skipped");

    shop.refuses_to_merge("The run has not ended yet.").await;
    shop.decide(&approval, "approve", "").await;
    let result = shop.result(&run).await;
    assert_eq!(
        json!([result["status"], result["output"]]),
        json!(["completed", {"commit": commit}])
    );

    // Not a commit that only the CI and the reviewer have passed, nor one that is pushed afterwards.
    let later = shop.github.repository().sh(&format!("git commit-tree -m More -p {commit} main:"));
    for other in [&returned, &later] {
        shop.github.repository().push(&branch, other);
        shop.refuses_to_merge(&format!(r#"`commit` "{commit}", not "{other}""#)).await;
    }
    shop.github.repository().push(&branch, &commit);
    shop.github.repository().late_push = Some((branch.clone(), later.clone()));
    shop.refuses_to_merge("409").await;

    // `clew run verify --help` succeeds, so a branch's name must not become an option.
    shop.github.repository().push("clew/--help", &later);
    let stray = Pull { head: "clew/--help".into(), base: "main".into(), is_open: true };
    shop.github.repository().pulls.push(stray);
    shop.refuses_to_merge("Pull request 44:").await;

    shop.github.repository().push(&branch, &commit);
    let printed = shop.merge_job().await;
    let repository = shop.github.repository();
    assert_eq!(
        Vec::from_iter(repository.pulls.iter().map(|it| it.is_open)),
        [false, true],
        "{printed}"
    );
    assert_eq!(repository.sh("git rev-parse main^2"), commit);
    assert_eq!(repository.sh("git show main:total.sh | sh -s 20 3"), "23");
}

#[tokio::test]
async fn a_fix_that_never_passes_is_given_up_and_never_merged() {
    let mut shop = Shop::open().await;
    shop.start_runner("coder", CODER, &[CODERS_TOKEN, ("STUBBORN", "1")]);
    let run = shop.label(None).await;

    let result = shop.result(&run).await;
    assert_eq!(json!([result["status"], result["endNodeId"]]), json!(["failed", "out-of-rounds"]));
    assert_eq!(shop.conclusions(), ["failure"; 5]);
    assert_eq!(shop.github.repository().comments, ["Not fixed: the CI fails."]);
    assert!(!shop.first_step(&run).await.contains("UNDEFINED_VARIABLE"));

    let was_open = std::mem::replace(&mut shop.github.repository().pulls[0].is_open, true);
    assert!(!was_open);
    shop.refuses_to_merge("The run has failed.").await;
    assert_ne!(shop.label(Some(REPORT)).await, run);
}
