//! What a person decides reaches the agent, and whoever has asked for it.

use reqwest::Method;
use serde_json::json;

use super::send;
use crate::support::{
    ALLOW_LOOPBACK, Receiver, Server, Step, assert_contains,
    browser::PASSWORD,
    workflows::{ask, echo, gated, of, text},
};

fn wait(step: &Step, seconds: u32) -> serde_json::Value {
    json!({"action": "wait", "executionId": step.run(), "attemptId": step.attempt(), "timeoutSeconds": seconds})
}

#[tokio::test]
async fn a_reply_and_a_pin_end_the_wait_and_a_note_can_be_withdrawn() {
    let (server, channel) = (Server::with(&[ALLOW_LOOPBACK]).await, Receiver::start().await);
    let owner = server.owner_of("acme").await;
    owner.submit("/account/channels/webhook", &[("url", &channel.url)]).await;
    let agent = owner.token(&["runs", "workflows"]).await;
    let first = agent.run(echo()).await;
    let (inbox, decisions) =
        (format!("/inbox/{}", first.run()), format!("/runs/{}/decisions", first.run()));
    let asking = |question| json!({"action": "await-user", "executionId": first.run(), "question": question, "options": ["Red", "Blue"]});
    agent.call("session", asking("Which door?")).await;
    let (earlier, reply) = (owner.get(&inbox).await, format!("{inbox}/reply"));
    agent.call("session", asking("Which wire?")).await;
    send(&owner, &earlier, &reply, &[("text", "The left")]).await.refuses(409, "The left");
    assert_contains(&agent.call("session", wait(&first, 0)).await, &["STILL WAITING"]);
    let page = owner.get(&inbox).await;
    let (heard, _) = tokio::join!(
        agent.call("session", wait(&first, 30)),
        send(&owner, &page, &reply, &[("option", "Blue")])
    );
    assert_contains(&heard, &["Asked: Which wire?", "Reply: Blue"]);
    assert!(!owner.get("/inbox").await.text.contains(&inbox));
    assert_eq!(agent.context(&first).await["displayStatus"], "waiting-agent");

    let second = agent.answer(&first, text("a")).await;
    let page = owner.get(&decisions).await;
    let withdraw = [("action", "withdraw"), ("at", page.field("at"))];
    owner.submit(&decisions, &withdraw).await.redirect();
    owner.submit(&decisions, &withdraw).await.refuses(404, "withdrawn already");
    assert_contains(
        &agent.current_step(&second).await.0,
        &["Withdrawn, so that this holds no longer"],
    );
    let refused = agent.answer(&second, json!({})).await;
    assert!(!refused.0.contains("- Note"), "{}", refused.0);
    assert!(!agent.answer(&refused, text("b")).await.0.contains("Blue"));

    let lock = json!({"id": "lock", "type": "lock", "reason": "Deploy", "connections": {"unlocked": "after"}});
    let locked = agent.run(of("Locked", &[lock, ask("after", "Past the lock", "end")])).await;
    let message = channel.wait_for(1).await[0].json()["data"]["text"].to_string();
    let pin = message.split(|it: char| !it.is_ascii_alphanumeric() && it != '-');
    let pin =
        pin.into_iter().find(|it| it.len() == 6 && it.parse::<u32>().is_ok()).expect(&message);
    owner.submit(&format!("/inbox/{}/unlock", locked.run()), &[("pin", pin)]).await.redirect();
    assert_contains(&agent.call("session", wait(&locked, 0)).await, &["Past the lock"]);

    let gate = json!({
        "label": "Ship?", "message": "It says **{{work.text}}**",
        "answers": {"Yes": {"text": "yes"}, "Tell me": {}},
    });
    let workflow = agent.create(gated(gate)).await;
    let step = agent
        .answer(&agent.start_with(&workflow, json!({"task": "Ship it"})).await, text("done"))
        .await;
    let inbox = format!("/inbox/{}", step.run());
    let notice = channel.wait_for(2).await[1].json()["data"]["text"].to_string();
    assert_contains(&notice, &["Task: Ship it", &format!("{}{inbox}", server.url)]);
    assert_contains(&owner.get("/inbox").await.text, &["<bdi>Ship?</bdi>"]);
    let (page, answer) = (owner.get(&inbox).await, format!("{inbox}/answer"));
    assert_contains(&page.text, &["It says <strong>done</strong>"]);
    send(&owner, &page, &answer, &[("ready", "1")]).await.refuses(400, "Fill in");
    send(&owner, &page, &answer, &[("ready", "0"), ("field0", "no")])
        .await
        .refuses(400, "means another");
    send(&owner, &page, &answer, &[("ready", "0")]).await.redirect();
    assert_eq!(agent.context(&step).await["context"]["variables"]["approve"], text("yes"));
}

#[tokio::test]
async fn a_member_hears_what_came_of_a_fork_in_whichever_organization() {
    let (server, channel) = (Server::with(&[ALLOW_LOOPBACK]).await, Receiver::start().await);
    let owner = server.owner_of("acme").await;
    let member = server.joined(&owner, "mira@acme.example", "member").await;
    let other = server.joined(&owner, "omar@acme.example", "member").await;
    let agent = member.token(&["runs", "workflows"]).await;
    let review = json!({
        "id": "review", "type": "approval", "subject": "It", "connections": {"approved": "work", "returned": "review"},
    });
    let held = agent.run(of("Reviewed", &[review, ask("work", "Work", "end")])).await;
    let approval = format!("/approvals/{}/1", held.run());
    send(&member, &member.get(&approval).await, &approval, &[("decision", "approve")])
        .await
        .redirect();
    agent.answer(&agent.current_step(&held).await, text("a")).await;
    member.submit("/account/channels/webhook", &[("url", &channel.url)]).await;

    let path = format!("/runs/{}", held.run());
    let step = member.get(&path).await.field("step").to_owned();
    for (count, (answer, verdict)) in (1..).zip([("/decline", "declined"), ("", "confirmed")]) {
        let asked = member.submit(&format!("{path}/fork"), &[("step", &step)]).await;
        let request = asked.redirect();
        assert_contains(&member.get(request).await.text, &["waits for an administrator"]);
        assert_eq!(other.get(request).await.status, 403);
        assert_eq!(member.submit(request, &[]).await.status, 403);
        owner.submit(&format!("{request}{answer}"), &[]).await.redirect();
        assert_eq!(owner.submit(request, &[]).await.status, 404);
        let tag = format!(">{verdict}</span>");
        assert_contains(&member.get("/inbox").await.text, &[&tag]);
        assert_contains(&member.get(request).await.text, &[&tag]);
        let notice =
            channel.wait_for(count).await.pop().unwrap().json()["data"]["text"].to_string();
        assert_contains(&notice, &[verdict, request]);
    }
    assert_eq!(server.number("select count(*) from executions").await, 2);
    let unanswered = member.submit(&format!("{path}/fork"), &[("step", &step)]).await;
    server.sql("update confirmations set expires_at = now()").await;
    assert_contains(&member.get(unanswered.redirect()).await.text, &[">expired<"]);
    assert_eq!(owner.submit(unanswered.redirect(), &[]).await.status, 404);

    let elsewhere = server.owner_of("beta").await;
    member
        .use_link(&elsewhere.invite("mira@acme.example", "member").await, PASSWORD)
        .await
        .redirect();
    let is_in = async |slug| member.get("/runs").await.text.contains(&format!("<summary>{slug}<"));
    // A page that refreshes itself finds it too, and moves nobody.
    assert_eq!((member.get(&path).await.status, is_in("beta").await), (200, true));
    let opened =
        member.send(member.request(Method::GET, &path).header("accept", "text/html")).await;
    assert_eq!((opened.status, is_in("acme").await), (200, true));
    assert_eq!(elsewhere.get(&path).await.status, 404);
}
