//! Whose events count.

use serde_json::{Value, json};

use crate::judge;

fn verdict(provider: &str, senders: &Value, event: &Value) -> String {
    let fields = json!({"on": {"webhook": provider}, "senders": senders});
    judge(fields, event.clone()).err().unwrap_or_else(|| "counts".into())
}

fn github(action: &str, sender: &str, age_in_days: u8) -> Value {
    let issue = json!({
        "user": {"login": "stranger"}, "author_association": "NONE",
        "created_at": "2027-01-01T10:00:00Z", "updated_at": format!("2027-01-0{}T10:00:01Z", 1 + age_in_days),
    });
    json!({"action": action, "issue": issue, "sender": {"login": sender, "type": "User"}})
}

fn comment(standing: &str) -> Value {
    let mut event = github("created", "writer", 1);
    event["comment"] = json!({"user": {"login": "writer"}, "author_association": standing});
    event
}

fn slack(event: Value, is_shared: bool) -> Value {
    let installed = json!([{"team_id": "T1", "user_id": "UAPP", "is_bot": true}]);
    json!({"type": "event_callback", "team_id": "T1", "authorizations": installed, "is_ext_shared_channel": is_shared, "event": event})
}

#[test]
fn by_default_no_bots_and_no_outsiders_event_counts() {
    let (bot, outsider) = ("is a bot", "is an outsider");
    let fork = json!({"user": {"login": "stranger"}, "author_association": "CONTRIBUTOR"});
    let cases = [
        ("github", github("labeled", "maintainer", 0), "counts"),
        ("github", github("closed", "maintainer", 1), "counts"),
        ("github", github("opened", "stranger", 0), outsider),
        ("github", github("edited", "stranger", 1), outsider),
        // An issue form puts its labels on in the name of whoever fills it in.
        ("github", github("labeled", "stranger", 0), outsider),
        ("github", github("labeled", "stranger", 1), "counts"),
        ("github", comment("MEMBER"), "counts"),
        ("github", comment("CONTRIBUTOR"), outsider),
        (
            "github",
            json!({"action": "synchronize", "pull_request": fork, "sender": {"login": "friend"}}),
            outsider,
        ),
        ("github", json!({"ref": "refs/heads/main", "sender": {"login": "maintainer"}}), "counts"),
        ("github", json!({"sender": {"login": "fixer[bot]", "type": "Bot"}}), bot),
        ("gitlab", json!({"user": {"username": "group_leader_bottas"}}), "counts"),
        ("gitlab", json!({"user": {"username": "project_12_bot_4ffca233"}}), bot),
        ("gitlab", json!({"user_username": "service_account_group_3_6018816a"}), bot),
        ("gitlab", json!({"user": {"username": "support-bot"}}), outsider),
        (
            "slack",
            slack(json!({"type": "app_mention", "user": "U1", "team": "T1"}), true),
            "counts",
        ),
        (
            "slack",
            slack(json!({"type": "app_mention", "user": "U1", "team": "T2"}), false),
            "counts",
        ),
        (
            "slack",
            slack(json!({"type": "app_mention", "user": "U1", "user_team": "T2"}), true),
            outsider,
        ),
        ("slack", slack(json!({"type": "message", "user": "U1", "bot_id": "B1"}), false), bot),
        (
            "slack",
            slack(
                json!({"type": "message", "subtype": "message_changed", "message": {"bot_id": "B1"}}),
                false,
            ),
            bot,
        ),
        ("slack", slack(json!({"type": "reaction_added", "user": "UAPP"}), false), bot),
        (
            "linear",
            json!({"action": "create", "actor": {"id": "1", "type": "user"}, "data": {"botActor": null}}),
            "counts",
        ),
        ("linear", json!({"action": "update", "actor": {"id": "1", "type": "OauthClient"}}), bot),
        (
            "linear",
            json!({"action": "create", "actor": null, "data": {"externalUserId": "2"}}),
            outsider,
        ),
        ("jira", json!({"user": {"accountId": "1", "accountType": "atlassian"}}), "counts"),
        ("jira", json!({"comment": {"author": {"accountId": "1", "accountType": "app"}}}), bot),
        ("jira", json!({"user": {"accountId": "1", "accountType": "customer"}}), outsider),
    ];
    for (provider, event, expected) in cases {
        let said = verdict(provider, &Value::Null, &event);
        assert!(said.contains(expected), "{event}: {said}");
        let widened = verdict(provider, &json!({"bots": true, "outsiders": true}), &event);
        assert_eq!(widened, "counts", "{event}");
    }
}

#[test]
fn senders_widen_and_narrow() {
    let (inside, outside) = (github("labeled", "Maintainer", 0), github("opened", "stranger", 0));
    let cases = [
        (json!({"also": ["@Stranger"]}), [true, true]),
        (json!({"only": ["stranger"]}), [false, true]),
        (json!({"never": ["maintainer"], "outsiders": true}), [false, true]),
        (json!({"bots": true}), [true, false]),
    ];
    for (senders, expected) in cases {
        let counts =
            [&inside, &outside].map(|event| verdict("github", &senders, event) == "counts");
        assert_eq!(counts, expected, "{senders}");
    }
}
