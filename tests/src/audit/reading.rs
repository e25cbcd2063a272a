//! Who reads the history, and how.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Http, QUICK_WORKER, Server, assert_contains, eventually, workflows::column};

/// The subjects of a whole list, and the number of its pages.
async fn subjects(reader: &Http, query: &str) -> (Vec<String>, usize) {
    let (mut subjects, mut cursor) = (Vec::new(), String::new());
    for pages in 1.. {
        let page =
            reader.bodiless(Method::GET, &format!("/api/v1/audit?{query}{cursor}")).await.json();
        let items = page["items"].as_array().unwrap_or_else(|| panic!("{page}"));
        subjects.extend(items.iter().map(|item| item["subjectId"].as_str().unwrap().to_owned()));
        match page["nextCursor"].as_str() {
            Some(next) => cursor = format!("&cursor={next}"),
            None => return (subjects, pages),
        }
    }
    unreachable!()
}

#[tokio::test]
async fn owners_admins_and_auditors_read_their_own_tenants_history() {
    let server = Server::start().await;
    let stranger = server.tenant("other").await.http;
    let read = async |reader: &Http, path: &str| reader.bodiless(Method::GET, path).await;
    let own = server.records("default", "--kind admin:tenant_create");

    for (role, status) in [("admin", 200), ("auditor", 200), ("member", 403)] {
        let reader = server.colleague(&format!("an-{role}"), role).await.http;
        for path in ["/api/v1/audit/checkpoint", "/api/v1/audit/export"] {
            assert_eq!(read(&reader, path).await.status, status, "{role} {path}");
        }
        let listed = read(&reader, "/api/v1/audit?kind=admin:tenant_create").await.json();
        assert_eq!(listed["items"], if status == 200 { json!(own) } else { Value::Null });
    }
    assert_eq!(read(&stranger, "/api/v1/tenants/default/audit").await.status, 403);
    let of_another = format!("subject={}", own[0]["subjectId"].as_str().unwrap());
    assert_eq!(subjects(&stranger, &of_another).await, (vec![], 1));
    let exporters = column(&server.records("default", "--kind admin:audit_export"), "userHandle");
    assert_eq!(exporters, json!(["an-admin", "an-auditor"]));

    for (query, advice) in [
        ("since=yesterday", "`since` must be a date such as"),
        ("kind=a%00b", "`kind` must be one name"),
        ("user=%00", "`user` is no member's handle"),
        ("subject=7", "subject"),
        ("cursor=WzFd", "`cursor`"),
    ] {
        assert_contains(&read(&stranger, &format!("/api/v1/audit?{query}")).await.text, &[advice]);
    }
}

#[tokio::test]
async fn a_long_history_is_sealed_in_batches_and_read_in_bounded_pieces() {
    let server = Server::with(&[QUICK_WORKER]).await;
    let owner = server.tenant("acme").await.http;
    // Eleven commits of 2,001 records, one a day. Each has one that is rare.
    for day in 1..=11 {
        server
            .sql(&format!(
                "insert into audit_events (tenant_id, id, at, kind, subject_id)
             select find_tenant('acme'), gen_random_uuid(), '2100-01-{day} 12:00Z',
                    case n when 0 then 'test:rare' else 'test:common' end, gen_random_uuid()
             from generate_series(0, 2000) n"
            ))
            .await;
    }
    let sealed =
        "select sum(records)::bigint from audit_seals where tenant_id = find_tenant('acme')";
    owner.bodiless(Method::GET, "/api/v1/audit/checkpoint").await;
    eventually("all is sealed", async || (server.number(sealed).await > 22_011).then_some(()))
        .await;
    assert!(server.number("select max(records) from audit_seals").await < 5_000 + 2_001);

    let (mut rare, pages) = subjects(&owner, "kind=test:rare&limit=100").await;
    assert_eq!((rare.len(), pages), (11, 2));
    rare.reverse();
    assert_eq!(subjects(&owner, "kind=test:rare&order=asc&limit=100").await, (rare.clone(), 2));
    assert_eq!(subjects(&owner, "kind=test:rare&order=asc&limit=2").await.0, rare);
    for (times, days) in [("since=2100-01-10", 9..11), ("since=2100-01-02&until=2100-01-04", 1..3)]
    {
        let found = subjects(&owner, &format!("kind=test:rare&order=asc&{times}")).await;
        assert_eq!(found, (rare[days].to_vec(), 1), "{times}");
    }

    let sheet =
        server.operate("audit export --tenant acme --format csv --kind test --until 2100-01-03");
    let mut rows: Vec<_> = sheet.lines().collect();
    assert!(rows[0].starts_with("id,at,kind,outcome,"));
    rows.sort_unstable();
    rows.dedup();
    assert_eq!([rows.len(), sheet.lines().count()], [1 + 2 * 2_001; 2]);

    // An export is recorded too, and the worker may seal that record at any moment.
    let before = server.number(sealed).await;
    let verified = server.operate_json("audit verify --tenant acme");
    let after = server.number(sealed).await;
    let records = verified["history"]["records"].as_i64().unwrap();
    assert!((before..=after).contains(&records), "{records} verified, {before} to {after} sealed");
}
