//! The organization's work: what administrators reach, what stays personal, and what no transfer does to a gate.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use super::{Team, decide, guarded, review, with};
use crate::support::{
    Agent, Response, Step,
    browser::Browser,
    call,
    workflows::{ask, column, echo, gated, of, text},
};

const DIARY: &str = "my private diary";

impl Team {
    /// A member, and an agent of theirs.
    async fn colleague(&self, handle: &str) -> (Browser, Agent) {
        let person = self.member(handle, "member").await;
        let agent = person.token(&["runs", "workflows", "admin"]).await;
        (person, agent)
    }

    async fn service_account(&self, name: &str) -> Agent {
        let http = &self.agent.http;
        http.post("/api/v1/service-accounts", json!({"name": name})).await;
        let token = http
            .post(&format!("/api/v1/service-accounts/{name}/tokens"), json!({"name": "t"}))
            .await;
        Agent::connect(self.server.http(token.json()["token"].as_str().unwrap())).await
    }

    async fn give(&self, thing: &str, member: &str) -> Response {
        self.agent.http.put(&format!("/api/v1/{thing}/owner"), json!({"member": member})).await
    }

    async fn by_the_owner(&self, kind: &str) -> i64 {
        let query = format!(
            "select count(*) from audit_records join members using (tenant_id, user_id)
             where kind = '{kind}' and handle = 'owner'"
        );
        self.server.number(&query).await
    }
}

fn reading_a_note(next: &str) -> Value {
    json!({"id": "recall", "type": "read-note", "outputVariable": "found", "connections": {"default": next}})
}

fn calling(name: &str) -> Value {
    let node = json!({"id": "call", "type": "subgraph", "graphId": name, "connections": {"success": "end"}});
    with(of("Caller", &[node]), json!({"slug": "caller"}))
}

#[tokio::test]
async fn an_administrator_steers_anybodys_run_and_never_sees_their_notes() {
    let team = Team::start().await;
    let (admin, (_, adele), (_, boris)) =
        (&team.agent, team.colleague("adele").await, team.colleague("boris").await);
    let auditor = team.member("eyes", "auditor").await.token(&["runs", "admin"]).await;
    adele.json("notes", call("save", json!({"key": "diary", "value": DIARY}))).await;
    boris.json("notes", call("save", json!({"key": "diary", "value": "his own"}))).await;
    let nodes = [
        reading_a_note("one"),
        ask("one", "Read {{note:diary}}", "two"),
        ask("two", "Then {{note:diary}} and {{recall.found}}", "end"),
    ];
    let first = adele.run(of("Private", &nodes)).await;
    let second = adele.answer(&first, text("done")).await;
    assert!(second.task().contains(DIARY));

    let run = format!("/api/v1/runs/{}", first.run());
    let without_the_diary = async |reader: &Agent| {
        for part in ["", "/step", "/history", "/diagnosis"] {
            let read = reader.http.get(&format!("{run}{part}")).await;
            assert!(read.status == 200 && !read.text.contains(DIARY), "{part}: {}", read.text);
        }
    };
    for reader in [admin, &auditor] {
        without_the_diary(reader).await;
        assert!(reader.http.items("/api/v1/runs").await.is_empty());
        assert_eq!(
            reader.http.items("/api/v1/runs?everybody=true").await[0]["ownerHandle"],
            "adele"
        );
    }
    let narrow = team.owner.token(&["runs", "workflows"]).await;
    for outsider in [&boris, &narrow] {
        assert_eq!(outsider.http.get(&run).await.status, 404);
        assert_eq!(outsider.http.get("/api/v1/runs?everybody=true").await.status, 403);
    }
    admin.error("ATTEMPT_INVALID_OR_EXPIRED", "step", second.answer(text("not mine"))).await;
    assert_eq!(auditor.http.post(&format!("{run}/stop"), json!({"reason": "r"})).await.status, 403);

    let forked = team.post(&format!("/runs/{}/forks", first.run()), json!({"step": 2})).await;
    let fork = forked["executionId"].as_str().unwrap();
    assert!(team.clew(&format!("run stop {fork}")).0);
    assert_eq!(
        adele.http.get(&format!("/api/v1/runs/{fork}")).await.json()["displayStatus"],
        "stopped"
    );

    let thing = format!("runs/{}", first.run());
    team.give(&thing, "eyes").await.refuses(400, "no auditor");
    team.give(&thing, "nobody").await.refuses(404, "no member 'nobody'");
    assert_eq!(team.give(&thing, "boris").await.json()["withheld"], json!(["recall"]));
    without_the_diary(&boris).await;
    boris.error("ATTEMPT_STALE", "step", first.answer(text("done"))).await;
    adele.error("ATTEMPT_INVALID_OR_EXPIRED", "step", second.answer(text("late"))).await;
    let his = boris.current_step(&first).await;
    assert!(his.task().starts_with("Then his own and"), "{}", his.0);
    assert!(boris.answer(&his, text("finished")).await.is_complete());
    for kind in ["execution:fork", "execution:cancel", "execution:transfer"] {
        assert_eq!(team.by_the_owner(kind).await, 1, "{kind}");
    }
}

#[tokio::test]
async fn handing_a_run_over_lets_nobody_approve_who_could_not() {
    let team = Team::start().await;
    let (his_browser, boris) = team.colleague("boris").await;
    let strict =
        with(guarded(review(json!({"notStarter": true})), &[]), json!({"visibility": "public"}));
    let held = team.submit(&team.agent.create(strict).await, "mine").await;
    assert_eq!(team.give(&format!("runs/{}", held.run()), "boris").await.status, 200);
    let fork = team.post(&format!("/runs/{}/forks", held.run()), json!({"step": 2})).await;
    let fork = Step(format!("Process ID: {}", fork["executionId"].as_str().unwrap()));
    let forked = boris.answer(&boris.current_step(&fork).await, text("mine")).await;
    let approvers = "select count(*) from holds h, approvers_of(h)";
    assert_eq!(team.server.number(approvers).await, 0);
    let inbox = his_browser.get("/inbox").await.text;
    assert!(!inbox.contains(&format!("/approvals/{}", forked.run())));
    assert!(inbox.contains("cannot pass"));

    let usual = with(guarded(review(json!({})), &[]), json!({"slug": "usual"}));
    let held = team.submit(&team.agent.create(usual).await, "mine").await;
    team.give(&format!("runs/{}", held.run()), "boris").await;
    assert_eq!(team.server.number(approvers).await, 1);
    decide(&team.owner, &held, "approve", "").await.redirect();
    assert_eq!(boris.current_step(&held).await.task(), "Ship it");

    boris.json("notes", call("save", json!({"key": "diary", "value": DIARY}))).await;
    let quoting = with(
        guarded(review(json!({"subject": "{{note:diary}}"})), &[]),
        json!({"slug": "quoting"}),
    );
    let held = boris.answer(&boris.run(quoting).await, text("a")).await;
    team.give(&format!("runs/{}", held.run()), "owner").await.refuses(409, "private notes");
}

#[tokio::test]
async fn a_service_accounts_run_comes_to_the_administrators() {
    let team = Team::start().await;
    let (bot, (member, _)) = (team.service_account("robot").await, team.colleague("adele").await);
    let mut workflow = gated(json!({"label": "Go on?"}));
    workflow["nodes"][2]["connections"]["success"] = "keep".into();
    let keep = json!({"id": "keep", "type": "write-note", "key": "said", "source": "{{approve.text}}",
                      "connections": {"default": "end"}});
    workflow["nodes"].as_array_mut().unwrap().push(keep);
    let first = bot.run(workflow).await;
    let page = format!("/inbox/{}", first.run());

    bot.call(
        "session",
        call("await-user", json!({"executionId": first.run(), "question": "Air or sea?"})),
    )
    .await;
    assert!(team.owner.get("/inbox").await.text.contains(&page));
    assert!(team.owner.get(&page).await.text.contains("Air or sea?"));

    let waiting = bot.answer(&first, text("done")).await;
    assert!(!member.get("/inbox").await.text.contains(&page));
    let answer = [("attempt", waiting.attempt()), ("field0", "yes")];
    assert_eq!(member.submit(&format!("{page}/answer"), &answer).await.status, 404);
    team.owner.submit(&format!("{page}/answer"), &answer).await.redirect();
    let last = bot.history(&first).await.pop().unwrap();
    assert_eq!((&last["basis"], &last["by"]), (&json!("approved"), &json!("owner")));
    assert_eq!(bot.json("notes", call("get", json!({"key": "said"}))).await["value"], "yes");
}

#[tokio::test]
async fn a_transferred_workflow_keeps_its_name_and_its_gates() {
    let team = Team::start().await;
    let (admin, (_, adele), (_, boris)) =
        (&team.agent.http, team.colleague("adele").await, team.colleague("boris").await);
    let child = adele.create(guarded(review(json!({})), &[])).await;
    let parent = adele.create(calling("guarded")).await;
    let everybodys = column(&admin.items("/api/v1/workflows?everybody=true").await, "id");
    assert!(everybodys.as_array().unwrap().contains(&json!("adele/caller")), "{everybodys}");
    assert_eq!(boris.http.get(&format!("/api/v1/workflows/{child}")).await.status, 404);

    let reworded =
        json!({"updateNodes": [{"nodeId": "work", "changes": {"directive": "Work well"}}]});
    assert_eq!(team.edit("adele/guarded", reworded).await["revision"], 2);
    let weaker = json!({"updateNodes": [{"nodeId": "review", "changes": {"bypassable": true}}]});
    assert!(team.edit("adele/guarded", weaker).await["draft"].is_string());
    admin
        .bodiless(Method::DELETE, "/api/v1/workflows/caller")
        .await
        .refuses(403, "name it 'adele/caller'");

    assert_eq!(
        team.give(&format!("workflows/{parent}"), "boris").await.json()["ownerHandle"],
        "boris"
    );
    for runner in [&adele, &boris] {
        assert_eq!(runner.start("adele/caller").await.task(), "Work well");
    }
    let again = adele.http.post("/api/v1/workflows?overwrite=true", calling("quick-task")).await;
    again.refuses(409, "is now 'boris/caller'");
    let revoke = json!({"workflowId": child, "targetUserId": "boris"});
    adele.error("GATE_IN_THE_WAY", "manage", call("revoke-access", revoke)).await;

    // An older namesake with no gate would take the subgraph's place.
    let (_, evie) = team.colleague("evie").await;
    let decoy = evie.create(with(echo(), json!({"slug": "guarded"}))).await;
    team.server
        .sql(&format!("update workflows set created_at = '2020-01-01' where id = '{decoy}'"))
        .await;
    team.give(&format!("workflows/{decoy}"), "boris").await.refuses(409, "would no longer mean");
    team.give("workflows/boris%2Fcaller", "evie").await.refuses(409, "would no longer mean");
    team.give(&format!("workflows/{decoy}"), "adele").await.refuses(409, "names another workflow");
    assert_eq!(team.by_the_owner("workflow:transfer").await, 1);
}

#[tokio::test]
async fn a_folder_is_pushed_and_pruned_while_people_maintain_it() {
    let team = Team::start().await;
    let (_, adele) = team.colleague("adele").await;
    let (folder, http) = (team.server.data_dir.join("flows"), &team.agent.http);
    fs::create_dir(&folder).unwrap();
    let write = |slug: &str, maintainers: Value| {
        let file = with(echo(), json!({"slug": slug, "maintainers": maintainers}));
        fs::write(folder.join(format!("{slug}.json")), file.to_string()).unwrap();
    };
    team.agent.create(with(echo(), json!({"slug": "by-hand"}))).await;
    adele.create(with(echo(), json!({"slug": "gone", "visibility": "public"}))).await;
    write("gone", json!([]));
    write("kept", json!(["nobody"]));
    let (passed, said) = team.clew("workflow push flows");
    assert!(!passed && said.contains("'nobody' is no member"), "{said}");
    write("kept", json!(["adele"]));
    assert!(team.clew("workflow push flows").0);

    let edit = json!({"workflowId": "kept", "changes": {"systemReminder": "Hers"}});
    assert_eq!(adele.json("manage", call("edit", edit.clone())).await["revision"], 2);
    assert_eq!(team.clew("workflow maintainers kept"), (true, "adele\n".into()));

    fs::remove_file(folder.join("gone.json")).unwrap();
    write("kept", json!([]));
    let said = team.clew("workflow push flows --prune --dry-run").1;
    assert!(said.ends_with("owner/gone: would be deleted\n"), "{said}");
    assert!(team.clew("workflow push flows --prune").1.ends_with("owner/gone: deleted\n"));
    let mut left = http.items("/api/v1/workflows?everybody=true").await;
    left.retain(|it| it["ownerHandle"] != "clew");
    assert_eq!(column(&left, "id"), json!(["adele/gone", "owner/by-hand", "owner/kept"]));
    adele.error("WORKFLOW_NOT_FOUND", "manage", call("edit", edit)).await;
}

#[tokio::test]
async fn removing_a_member_strands_nothing() {
    let team = Team::start().await;
    let ((_, adele), (_, boris)) = (team.colleague("adele").await, team.colleague("boris").await);
    let playbook = json!({"name": "habits", "content": "Be brief", "visibility": "public"});
    adele.json("manage", call("save-playbook", playbook)).await;
    let briefed = of("Briefed", &[ask("work", "{{playbook:@adele/habits}}", "end")]);
    adele.create(with(briefed, json!({"slug": "briefed"}))).await;
    adele.create(calling("briefed")).await;
    let waiting = adele.answer(&adele.run(gated(json!({}))).await, text("a")).await;
    boris.create(gated(json!({}))).await;

    let page = team.owner.get("/members/adele").await.text;
    for shown in [">briefed<", ">habits<", "Who gets these", "Their live runs (1)"] {
        assert!(page.contains(shown), "{shown}: {page}");
    }
    let remove = async |heir: &str| {
        team.agent
            .http
            .bodiless(Method::DELETE, &format!("/api/v1/members/adele?heir={heir}"))
            .await
    };
    remove("adele").await.refuses(400, "Name another");
    assert_eq!(remove("boris").await.status, 204);

    assert_eq!(boris.start("adele/caller").await.task(), "Be brief");
    let edit = json!({"workflowId": "adele/briefed", "changes": {"systemReminder": "His"}});
    assert_eq!(boris.json("manage", call("edit", edit)).await["revision"], 2);
    let rewritten = json!({"name": "@boris/habits", "content": "Be kind"});
    assert_eq!(team.agent.json("manage", call("save-playbook", rewritten)).await["revision"], 2);
    // He had one of this name already.
    assert_eq!(team.edit("adele/gated", json!({"systemReminder": "Ours"})).await["revision"], 2);
    assert!(team.owner.get("/inbox").await.text.contains(waiting.run()));
}
