use std::{fs, os::unix::fs::symlink, path::Path};

use reqwest::Method;
use serde_json::{Value, json};

use super::push;
use crate::support::{Server, assert_contains, eventually, workflows::column};

fn save(folder: &Path, path: &str, bytes: impl AsRef<[u8]>) {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn names(server: &Server) -> Value {
    column(server.operate_json("knowledge list").as_array().unwrap(), "name")
}

#[tokio::test]
async fn a_strict_push_is_all_or_nothing_and_a_folder_comes_back_as_it_was() {
    let server = Server::start().await;
    let (agent, admin) = (server.agent().await, server.colleague("boss", "admin").await);
    fs::write(server.data_dir.join("admin"), &admin.http.token).unwrap();
    let kb = &server.data_dir.join("kb");
    let skill = "---\nname: plan-well\ndescription: Use when: planning\nmetadata:\n  clew/agents: plan\n---\nThink first.\n";
    save(kb, "skills/plan-well/SKILL.md", format!("\u{feff}{}", skill.replace('\n', "\r\n")));
    save(kb, "skills/plan-well/logo.png", b"\x89PNG\0");
    save(kb, "skills/plan-well/.env", "KEY=1");
    save(
        kb,
        "docs/team/notes.md",
        "\u{feff}Привет".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    save(kb, "standards/any-name.md", "---\nid: SEC-1\nseverity: required\n---\nBe safe.");
    save(kb, "standards/broken.md", "---\nseverity: high\n---");
    save(kb, "roles/plan.md", "Plan our way.");

    let (code, said) = server.refused_operation("knowledge push kb --strict --token-file admin");
    assert_eq!(code, 1);
    assert_contains(
        &said,
        &["standards/broken.md: `severity`", "logo.png is left out", ".env is left out"],
    );
    fs::remove_file(kb.join("standards/broken.md")).unwrap();
    let (code, said) = server.refused_operation("knowledge push kb");
    assert!(code == 3 && said.contains("`admin` scope") && said.contains("SEC-1"), "{said}");
    assert_contains(
        &server.operate("knowledge push kb --dry-run --token-file admin"),
        &["added   standard:SEC-1@1"],
    );
    assert_eq!(server.operate_json("knowledge list"), json!([]));

    server.operate("knowledge push kb --token-file admin");
    // Without `admin`, all else can still change, but a required standard cannot be weakened.
    save(kb, "docs/team/notes.md", "Hello");
    assert_eq!(server.operate("knowledge push kb"), "updated doc:team/notes@2\n3 unchanged.\n");
    assert_eq!(
        agent.http.bodiless(Method::DELETE, "/api/v1/knowledge/standard/SEC-1").await.status,
        403
    );
    let earlier = agent.http.get("/api/v1/knowledge/doc/team%2Fnotes?version=1").await.json();
    assert_eq!(earlier["files"], json!([{"path": "docs/team/notes.md", "text": "Привет"}]));

    let copy = &server.data_dir.join("copy");
    assert_contains(&server.operate("knowledge pull copy --dry-run"), &["4 would be written"]);
    assert!(!copy.exists());
    server.operate("knowledge pull copy");
    assert_eq!(fs::read_to_string(copy.join("skills/plan-well/SKILL.md")).unwrap(), skill);
    assert_eq!(server.operate("knowledge push copy"), "4 unchanged.\n");
    save(copy, "roles/plan.md", "Not pushed yet");
    assert_contains(
        &server.refused_operation("knowledge pull copy").1,
        &["roles/plan.md", "--force"],
    );

    let preview = server.operate("prompt preview quick-task plan --task Tidy --model gpt-5");
    assert_contains(
        &preview,
        &["Plan this task: Tidy", "Plan our way.", "Think first.", "fits by role"],
    );
    let step = agent.start("quick-task").await;
    assert_contains(
        &server.operate(&format!("prompt inspect {}", step.run())),
        &["Step 1, at plan", "doc:team/notes@2", "tenant@2"],
    );

    fs::remove_dir_all(kb.join("docs")).unwrap();
    assert_contains(&server.operate("knowledge push kb"), &["kept    doc:team/notes@2"]);
    assert_contains(&server.operate("knowledge push kb --prune"), &["removed doc:team/notes@2"]);
    assert!(!agent.start("quick-task").await.0.contains("team/notes"));
    assert_eq!(server.audited("knowledge:change").await, 3);

    // More than a page of them, in a project.
    (0..130).for_each(|n| save(copy, &format!("big/docs/{n}.md"), "Text"));
    server.operate("knowledge push copy/big --project shop");
    assert_contains(&server.operate("knowledge pull again --project shop"), &["130 written"]);
    save(copy, "big/policy.yaml", "redactAnswers: false");
    assert_contains(
        &server.refused_operation("knowledge push copy/big --project shop").1,
        &["whole organization"],
    );
}

#[tokio::test]
async fn a_repositorys_skills_are_found_and_a_broken_item_costs_no_other() {
    let server = Server::start().await;
    let (agent, home) = (server.agent().await, &server.data_dir);
    let repo = &home.join("repo");
    save(repo, ".agents/skills/lint/SKILL.md", b"Don\x92t skip it.");
    save(repo, "plugins/web/skills/ship/SKILL.md", "---\nname: Ship Web\n---\nShip.");
    save(repo, "plugins/web/skills/ship/.private/key.txt", "hunter2");
    save(repo, "skills/.beta/triage/SKILL.md", "Sort.");
    save(repo, "skills/old/SKILL.md", "Old.");
    save(repo, "skills/pack.tar", b"\0");
    save(repo, "node_modules/lib/skills/theirs/SKILL.md", "Theirs.");
    save(repo, "shared/style.md", "Style.");
    save(repo, "standards/any.md", "---\nid: S-1\n---\nBe kind.");
    save(repo, "docs/guide.md", "Guide.");
    save(repo, ".env", "hunter2");
    save(home, "dotfiles/review/SKILL.md", "Review.");
    save(home, "setup/skills/plan/SKILL.md", "Plan.");
    save(home, "dotfiles/diary.md", "hunter2");
    fs::create_dir_all(repo.join(".claude/skills")).unwrap();
    for (target, link) in [
        (".agents/skills/lint", ".claude/skills/lint"),
        ("../dotfiles/review", ".claude/skills/review"),
        ("../dotfiles", "skills/mine"),
        ("../setup", ".codex"),
        ("shared/style.md", "skills/.beta/triage/style.md"),
        ("../dotfiles/diary.md", "skills/.beta/triage/diary.md"),
        (".env", "skills/.beta/triage/settings.txt"),
        ("skills", "skills/.beta/triage/loop"),
    ] {
        symlink(repo.join(target), repo.join(link)).unwrap();
    }
    server.operate("knowledge push repo");
    assert_eq!(
        names(&server),
        json!(["guide", "lint", "old", "plan", "review", "ship-web", "triage", "S-1"])
    );
    let all = agent.http.get("/api/v1/knowledge?files=true").await.text;
    assert!(all.contains("skills/triage/style.md") && !all.contains("hunter2"), "{all}");

    // A skill is pulled to where the folder has it, and is the same skill when pushed by itself.
    assert_eq!(server.operate("knowledge pull repo"), "0 written.\n");
    push(&agent, "", &[("skills/ship-web/SKILL.md", "---\nname: Ship Web\n---\nNewer.")]).await;
    let pulled = server.operate("knowledge pull repo --force");
    assert_eq!(pulled, "differs plugins/web/skills/ship/SKILL.md\n1 written.\n");
    assert_contains(&server.operate("knowledge push repo/.agents/skills/lint"), &["1 unchanged."]);

    fs::remove_dir_all(repo.join("skills/old")).unwrap();
    save(repo, "skills/.beta/triage/SKILL.md", b"\0");
    save(repo, "standards/any.md", "---\nid: S-1\n");
    save(repo, "docs/guide.md", "---\npaths: '{'\n---");
    save(repo, "docs/new.md", "New.");
    let (code, said) = server.refused_operation("knowledge push repo --prune");
    assert_eq!(code, 1);
    let left_out = ["triage/SKILL.md", "standards/any.md", "docs/guide.md", "pack.tar"];
    assert!(left_out.iter().all(|path| said.contains(&format!("{path} is left out"))), "{said}");
    let kept = json!(["guide", "new", "lint", "plan", "review", "ship-web", "triage", "S-1"]);
    assert_eq!(names(&server), kept);

    // Nothing says which skill this was, so none is removed.
    save(repo, "plugins/web/skills/ship/SKILL.md", b"\0");
    server.refused_operation("knowledge push repo --prune");
    assert_eq!(names(&server), kept);
}

#[tokio::test]
async fn a_stored_skill_loses_neither_its_name_nor_a_file_nor_its_place() {
    let server = Server::start().await;
    let (agent, home) = (server.agent().await, &server.data_dir);
    let read = |path: &str| fs::read_to_string(home.join(path)).unwrap();

    save(home, "away/far/SKILL.md", "Far.");
    save(home, "away/deep/er/est/SKILL.md", "Deep.");
    for dir in [".claude/skills", "mine"] {
        save(home, &format!("{dir}/near/SKILL.md"), "Near.");
        symlink(home.join("away/far"), home.join(dir).join("far")).unwrap();
        server.operate(&format!("knowledge push {dir}"));
        fs::rename(home.join("away/far"), home.join("away/gone")).unwrap();
        for flags in ["--prune", "--prune --strict"] {
            let (code, said) = server.refused_operation(&format!("knowledge push {dir} {flags}"));
            assert!(code == 1 && said.contains("far/") && said.contains("nowhere"), "{said}");
            assert_eq!(names(&server), json!(["far", "near"]));
        }
        fs::rename(home.join("away/gone"), home.join("away/far")).unwrap();
    }
    symlink(home.join("away/deep"), home.join(".claude/skills/deep")).unwrap();
    assert_contains(&server.refused_operation("knowledge push .claude/skills").1, &["deep/"]);

    save(home, "mine/near/notes.md", b"Don\x92t.");
    server.operate("knowledge push mine --strict");
    save(home, "mine/near/notes.md", b"D\0o\0");
    let (code, said) = server.refused_operation("knowledge push mine --prune");
    assert!(code == 1 && said.contains("would lose its stored notes.md"), "{said}");
    let near = agent.http.get("/api/v1/knowledge/skill/near").await.json();
    assert_eq!(near["files"][1]["text"], "Don\u{fffd}t.");

    let copies = ["repo/db/skills/ship/SKILL.md", "repo/db/.claude/skills/ship/SKILL.md"];
    for copy in copies {
        save(home, copy, "Db.\n\nOne.");
    }
    server.operate("knowledge push repo --prune");
    save(home, "repo/api/skills/ship/SKILL.md", "Api.");
    push(&agent, "", &[("skills/ship/SKILL.md", "Db.\n\nTwo.")]).await;
    server.operate("knowledge pull repo --force");
    assert_eq!(copies.map(read), ["Db.\n\nTwo."; 2]);
    assert_eq!(server.operate("knowledge push repo"), "added   skill:api--ship@1\n1 unchanged.\n");
}

#[tokio::test]
async fn a_large_push_goes_in_parts_and_appears_at_once() {
    let mut server = Server::start().await;
    let (agent, colleague) = (server.agent().await, server.colleague("peer", "member").await);
    for n in 0..11 {
        save(&server.data_dir, &format!("big/s{n}/SKILL.md"), "Read on.");
        save(&server.data_dir, &format!("big/s{n}/table.csv"), "1,2,3,4,5\n".repeat(100_000));
    }
    assert_eq!(server.operate("knowledge push big").matches("added").count(), 11);
    assert_eq!(server.audited("knowledge:change").await, 1);
    let waiting = "select count(*) from knowledge_parts";
    assert_eq!(server.number(waiting).await, 0);

    let part = async |path: &str| {
        let files = json!({"files": [{"path": path, "text": "hunter2"}]});
        agent.http.post("/api/v1/knowledge-parts", files).await.json()["id"].clone()
    };
    let of = |parts: &[&Value]| json!({"files": [], "parts": parts, "prune": true});
    let (oldest, secret) = (part("docs/a.md").await, part("docs/server.pem").await);
    let stored = "select count(*) from knowledge_parts where position('hunter2' in content) > 0";
    assert_eq!(server.number(stored).await, 1, "a denied file does not even wait");
    assert_eq!(colleague.http.post("/api/v1/knowledge", of(&[&oldest])).await.status, 404);
    let refused = agent.http.post("/api/v1/knowledge", of(&[&secret])).await;
    assert_contains(&refused.text, &["server.pem: it may hold secrets"]);

    let copies = "insert into knowledge_parts
                  select tenant_id, gen_random_uuid(), user_id, content, expires_at + '1 ms'
                  from knowledge_parts, generate_series(1, 99)";
    server.sql(copies).await;
    let newest = part("docs/b.md").await;
    assert_eq!(server.number(waiting).await, 100);
    assert_eq!(agent.http.post("/api/v1/knowledge", of(&[&oldest, &newest])).await.status, 404);
    assert_eq!(names(&server).as_array().unwrap().len(), 11);

    server.sql("update knowledge_parts set expires_at = now()").await;
    server.restart_with(&[]).await;
    eventually("abandoned parts are deleted", async || {
        (server.number(waiting).await == 0).then_some(())
    })
    .await;
}
