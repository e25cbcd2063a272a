//! A large shelf keeps what it has assembled, which must never show in a step.

use std::sync::{Arc, LazyLock};

use clew_briefing::{Assembly, Entry, Home, Shelf};
use clew_protocol::{StartContext, UserId};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{Run, entries, me, node, seeded, shelf, workflow};

fn other() -> UserId {
    Uuid::from_u128(2).into()
}

static ENTRIES: LazyLock<Vec<Arc<Entry>>> = LazyLock::new(|| {
    let file = |path: &str, fields: &str, word: &str, count: usize| {
        (path.to_owned(), format!("---\n{fields}\n---\n{}", format!("{word} ").repeat(count)))
    };
    let mut files = vec![
        file("standards/review.md", "scope: {roles: review}", "careful", 2_000),
        file("standards/rust.md", "scope: {stacks: rust}", "borrow", 2_000),
        file("standards/web.md", "scope: {paths: web/}", "markup", 100),
        file("standards/secret.md", "scope: {roles: test}", "registered-value", 3),
        file("skills/sql/SKILL.md", "name: sql\ndescription: d", "join", 500),
    ];
    let topics = ["refund", "login", "search", "export", "billing", "theme"];
    files.extend(topics.map(|it| file(&format!("docs/{it}.md"), "tags: any", it, 300)));
    // No step is shown these. They make the shelf large enough to keep several offers.
    let ballast =
        |at| file(&format!("standards/b{at}.md"), "scope: {roles: nobody}", "word", 12_000);
    files.extend((0..40).map(ballast));
    let own = |home, word| entries(&home, &[file("standards/own.md", "tags: any", word, 10)]);
    let homes = [
        entries(&Home::Tenant, &files),
        own(Home::Project("shop".into()), "shop"),
        own(Home::Personal(me()), "mine"),
        own(Home::Personal(other()), "theirs"),
    ];
    homes.concat()
});

#[derive(Clone, Debug)]
struct Case {
    node: Value,
    start: Value,
    reader: UserId,
    /// It decides what a secret is replaced by.
    key: &'static str,
    task_bytes: usize,
}

impl Case {
    fn usual() -> Self {
        let (node, start) =
            (json!({"role": "review"}), json!({"agent": {"contextWindow": 20_000}}));
        Self { node, start, reader: me(), key: "one", task_bytes: 100 }
    }

    fn on(&self, shelf: &Arc<Shelf>) -> Assembly {
        let definition = workflow(&[node("work", "end", self.node.clone())]);
        let mut run = Run::start(&definition, Arc::clone(shelf), &self.start);
        (run.reader, run.journal.key) = (self.reader, self.key.into());
        let task = "x".repeat(self.task_bytes);
        run.with_scene(|scene| scene.assemble(&task, &StartContext::default(), &[]))
    }

    fn with(mut self, change: &Change) -> Self {
        match change.clone() {
            Change::Node(field, value) => self.node[field] = value,
            Change::Start(field, value) => self.start[field] = value,
            Change::Reader(reader) => self.reader = reader,
            Change::Key(key) => self.key = key,
            Change::TaskBytes(bytes) => self.task_bytes = bytes,
        }
        self
    }
}

#[derive(Clone, Debug)]
enum Change {
    Node(&'static str, Value),
    Start(&'static str, Value),
    Reader(UserId),
    Key(&'static str),
    TaskBytes(usize),
}

fn changes() -> Vec<Change> {
    vec![
        Change::Node("role", json!("plan")),
        Change::Node("role", json!("test")),
        Change::Node("skills", json!(["sql", "gone"])),
        Change::Node("prompts", json!({"pack": {"disabled": true}})),
        Change::Start("project", json!("shop")),
        Change::Start("task", json!("Mend the refund")),
        Change::Start("task", json!("Mend the theme")),
        Change::Start("scope", json!({"stacks": ["go"]})),
        Change::Start("scope", json!({"paths": ["api/main.rs"]})),
        Change::Start("agent", json!({"contextWindow": 8_000})),
        Change::Reader(other()),
        Change::Key("two"),
        Change::TaskBytes(5_000),
    ]
}

fn new_shelf() -> Arc<Shelf> {
    Arc::new(shelf(ENTRIES.clone()))
}

fn share_an_item(a: &Assembly, b: &Assembly) -> bool {
    let [a, b] = [a, b].map(|it| it.manifest.blocks.iter().find(|it| it.id == "standard:rust@1"));
    Arc::ptr_eq(a.unwrap(), b.unwrap())
}

#[test]
fn steps_whose_tasks_differ_a_little_share_their_knowledge() {
    let shelf = new_shelf();
    let steps = [100, 101, 102].map(|it| Case::usual().with(&Change::TaskBytes(it)).on(&shelf));
    assert!(share_an_item(&steps[0], &steps[1]) || share_an_item(&steps[1], &steps[2]));
    assert!(steps[0].text().contains("[Cut. Read on"));
}

#[test]
fn knowledge_with_a_secret_is_redacted_for_each_run() {
    let (shelf, case) = (new_shelf(), Case::usual().with(&Change::Node("role", json!("test"))));
    let [one, two] = ["one", "two"].map(|key| case.clone().with(&Change::Key(key)).on(&shelf));
    assert_eq!((one.manifest.redactions, two.manifest.redactions), (3, 3));
    assert!(one.text() != two.text() && !two.text().contains("registered-value"));
}

#[test]
fn a_step_is_its_own_after_one_that_differs_in_one_way() {
    let shelf = new_shelf();
    for change in changes() {
        let (_, case) = (Case::usual().on(&shelf), Case::usual().with(&change));
        assert!(case.on(&shelf) == case.on(&new_shelf()), "{change:?}");
    }
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn a_step_is_the_same_whatever_came_before_it(changes in vec(select(changes()), 1..12)) {
        let (shelf, mut case) = (new_shelf(), Case::usual());
        for change in &changes {
            case = case.with(change);
            prop_assert!(case.on(&shelf) == case.on(&new_shelf()), "{case:?}");
        }
    }
}
