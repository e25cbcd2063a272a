# Calls as the manual of 116eb4e shows them, on the data that before.yaml left.
# A line changes only with a break that CHANGELOG.md names.

# The old history verifies, and people and tokens are as they were.
- {as: owner, cli: audit verify --checkpoint checkpoint.json, with: {checkpoint.json: $checkpoint}}
- {page: /login, with: {email: owner@acme.example, password: correct horse}}
- {tool: session, with: {action: user}, has: {email: owner@acme.example, handle: owner}}
- {rest: GET /api/v1/members, shows: [author@acme.example, reader@acme.example]}
- {as: revoked, rest: GET /api/v1/runs, fails: true, has: {status: 401}}
- {as: outsider, rest: GET /api/v1/runs/$plain, fails: true, has: {status: 404}}
- {rest: GET /api/v1/webhooks, has: {webhooks: [{id: $webhook, events: [run.stopped]}]}}
- {rest: GET /api/v1/settings?key=retention.days, has: {settings: {retention.days: 7}}}
- {as: operator, cli: tenant quotas acme --json, has: {quotas: {liveRuns: 500}}}
- {cli: tenant list, shows: [acme, default, other]}
- {rest: GET /api/v1/encryption-keys, has: {keys: [{position: 1}]}}

# What was kept.
- {as: owner, tool: notes, with: {action: get, key: target}, has: {value: staging, version: 2, tags: [deploy]}}
- {rest: GET /api/v1/notes/target/versions/1, has: {value: the test bench}}
- {tool: manage, with: {action: get-playbook, name: checklist}, has: {content: Check the backups first.}}
- {rest: GET $artifact, shows: [All green]}
- {cli: knowledge list --project shop, shows: [money, add-migration, no-panics]}
- {rest: GET /api/v1/memory, shows: [The shop is built with pnpm.]}
- {tool: manage, with: {action: history, workflowId: echo}, has: {revisions: [{revision: 1}, {revision: 2}]}}
- {rest: GET /api/v1/workflows/echo/versions/1, shows: ["Ship {{work.text}}"]}
- {cli: workflow pull echo, shows: ["Send {{work.text}}"]}
- {as: author, rest: GET /api/v1/knowledge/doc/mine?personal=true, shows: [I like short answers.]}
- {as: reader, tool: manage, with: {action: get, workflowId: owner/child}, shows: ["Look at {{topic}}"]}

# Workflows that shared a slug are all still there, for their owners and for others.
- {start: $first_twin, shows: [The first twin]}
- {start: $second_twin, shows: [The second twin]}
- {start: $namesake, shows: [The namesake]}
- {start: owner/twin, shows: [The first twin]}
- {start: author/twin, shows: [The second twin]}
- {as: author, start: author/verified-change, shows: [The namesake]}

# Runs that had ended.
- as: owner
  tool: session
  with: {action: history, executionId: $done}
  has:
    entries:
      - {kind: start}
      - {kind: step, outcome: refused, input: {text: 7}}
      - {kind: step, outcome: accepted, nodeId: work, input: {text: "héllo 世界", ratio: 0.1}, basis: claimed, by: owner}
- tool: session
  with: {action: execution_context, executionId: $done}
  has: {status: completed, note: A finished run, context: {variables: {count: 1, ship: {text: bye}}}}
- {rest: GET /api/v1/runs/$done/result, has: {status: completed, endNodeId: end, output: {ship: {text: bye}}}}
- {rest: GET /api/v1/runs/$stopped/result, has: {status: stopped, output: null}}
- {rest: GET /api/v1/runs/$stopped, has: {displayStatus: stopped}}
- {cli: run export $done, shows: ["héllo 世界"]}
- {page: /runs/$done, shows: [A finished run, "héllo 世界"]}
- {rest: POST /api/v1/runs/$done/forks, with: {step: 4}, keep: {fork: /executionId}}
- {tool: session, with: {action: current_step, executionId: $fork}, run: fork, shows: ["Ship héllo 世界"]}
- {answer: fork, with: {text: again}, shows: [&complete Workflow completed successfully]}

# Live runs go on, each on its own version.
- tool: session
  with: {action: execution_context, executionId: $plain}
  has:
    displayStatus: waiting-user
    awaitingUser: {question: By air or by sea?}
    context: {variables: {tone: warm, work: {text: a parcel, ratio: 9007199254740991}}}
- {cli: run migrate echo --dry-run --run $plain, shows: [can move]}
- {answer: plain, with: {text: sent}, shows: [*complete]}
- {answer: orphan, with: {text: done}, shows: [Outlive it]}
- {answer: orphan, shows: [*complete]}
- {answer: inside, with: {text: a typo}, shows: [Found a typo. Check the backups first.]}
- {answer: inside, shows: [*complete]}
- {answer: outside, with: {text: the tests}, shows: [Look at the tests]}
- {answer: outside, with: {text: a gap}, shows: [Found a gap. Check the backups first.]}
- {answer: outside, shows: [*complete]}
- {rest: PUT /api/v1/runs/$driven/attempts/$driven_attempt, with: {input: {text: two}}, has: {step: null}}
- {tool: start, with: {action: execute, startAttemptId: $prepared}, run: prepared, shows: ["Come later. Keep it plain, for staging."]}
- {tool: step, with: {processId: $prepared, attemptId: $prepared_attempt, teleportTo: escape}, shows: [Think again]}
- {cli: run stop $prepared --reason Enough}

# Gates still hold, and open as they did.
- {answer: approval, with: {result: approved}, fails: true, shows: [EXECUTION_HELD]}
- {page: /inbox, shows: [$approval, $asked, $locked]}
- {approve: $approval_link, shows: [Release version 1]}
- {wait: approval, shows: [Ship version 1]}
- {answer: approval, with: &shipped {text: shipped}, shows: [*complete]}
- {answer: approved, with: *shipped, shows: [*complete]}
- {tool: session, with: {action: history, executionId: $approved}, has: {entries: [{kind: approve, basis: approved, by: owner}]}}
- {rest: GET /api/v1/runs/$approved/result, has: {gates: [{basis: approved, by: [owner], values: {work: {}}}]}}
- ci: {state: success}
- {wait: checked, shows: [Ship 7f93a73b]}
- {answer: checked, with: *shipped, shows: [*complete]}
- attest: $attested_link
  with:
    repository: acme/shop
    job_workflow_ref: acme/ci/.github/workflows/test.yml@refs/heads/main
    sha: 7f93a73b8273af5d35fcd70661704c1cadc57054
- {wait: attested, shows: [Ship 7f93a73b]}
- {answer: attested, with: *shipped, shows: [*complete]}
- cli: 'run signal $signalled deployed --payload {"url":"https://staging.example.com"}'
- {wait: signalled, shows: [Ship the site]}
- {answer: signalled, with: *shipped, shows: [*complete]}
- {tool: lock, with: {action: status, executionId: $locked}, has: {locked: true}}
- {answer: locked, with: {pin: $pin}, shows: [Ship the vault]}
- {answer: locked, with: *shipped, shows: [*complete]}
- {answer: asked, with: {text: blue}, shows: [Ship the paint]}
- {answer: asked, with: *shipped, shows: [*complete]}

# The protected workflow's draft still waits for a person. The notice shows that the bot's token decrypts.
- {answer: guarded, with: {text: version 3}}
- message: $guarded_link
- approve: $guarded_link
- wait: guarded
- {answer: guarded, with: *shipped, shows: [*complete]}
- {tool: manage, with: {action: get-node, workflowId: protected, nodeId: work}, has: {node: {directive: Do the work}}}
- {page: /protection/$protected, shows: [Do the drafted work], keep: {draft: 'name="draft" value="'}}
- {page: /protection/$protected, with: {action: publish, draft: $draft}}
- {start: protected, shows: [Do the drafted work]}

# Knowledge, and the standard that it requires.
- {tool: context, with: {action: read, executionId: $guided, ref: "skill:add-migration"}, shows: [Expand before you contract.]}
- {cli: prompt inspect $guided, shows: [no-panics]}
- answer: guided
  with: {text: "--- a/pay.rs\n+++ b/pay.rs\n@@ -1 +1 @@\n-pay()?;\n+pay().unwrap();\n"}
  shows: [Build it, no-panics, Never touch the ledger.]
- answer: guided
  with: {text: "--- a/pay.rs\n+++ b/pay.rs\n@@ -1 +1 @@\n-pay()?;\n+refund()?;\n"}
  shows: [*complete]

# A built-in's run keeps its version, under the token of the data folder.
- {as: local, answer: builtin, shows: [VALIDATION ERROR]}
- {tool: session, with: {action: diagnose, executionId: $builtin}, has: {continuable: true}}
- {answer: builtin, with: {"goal": "An empty cart has a total of 0 and the checkout page renders.", "steps": ["Add a failing test for an empty cart to test/cart.test.js.", "Give the reduce in total(), src/cart.js, an initial value of 0."], "checks": ["npm test passes, with a new test for an empty cart.", "GET /checkout with an empty cart answers 200."], "risks": [], "execution_note": "Fix the empty-cart crash"}}
- {answer: builtin, with: {"decision": "approve", "reply": "Looks right, go ahead."}}
- {answer: builtin, with: {"status": "done", "summary": "Added the test 'total of an empty cart' and saw it fail with a TypeError, then gave reduce an initial 0 in src/cart.js:14."}}
- {answer: builtin, with: {"results": [{"check": "npm test", "result": "pass", "evidence": "npm test: 42 passing, 0 failing, the new test among them."}, {"check": "GET /checkout", "result": "pass", "evidence": "curl -i localhost:3000/checkout with no cart cookie: 200, total 0.00."}], "verdict": "pass"}}
- {answer: builtin, with: {"summary": "Fixed: total() threw on an empty cart because reduce had no initial value. The 42 tests pass, one of them new, and /checkout answers 200 with an empty cart.", "remaining": []}, shows: [*complete]}

# New work, by each way in.
- as: author
  cli: workflow push review.yaml
  shows: ["created (review, revision 1)"]
  with:
    review.yaml: |
      # A comment
      slug: review
      metadata: {name: Review, description: Looks once, version: 1.0.0, schemaVersion: 1}
      nodes:
        - {id: start, type: start, connections: {default: look}}
        - id: look
          type: agent-directive
          directive: "Review {{task}}"
          completionCondition: Seen
          inputSchema: {type: object, properties: {passed: {type: boolean}}, required: [passed]}
          connections: {success: end}
        - {id: end, type: end}
- {tool: list, with: {search: Looks once, limit: 5}, has: {workflows: [{name: Review, version: 1.0.0}]}}
- {rest: PATCH /api/v1/workflows/review, with: {metadata: {version: 1.1.0}}, has: {revision: 2}}
- {tool: manage, with: {action: compare-revisions, workflowId: review, fromRevision: 1, toRevision: 2}, shows: [1.1.0]}
- {tool: manage, with: {action: set-visibility, workflowId: review, visibility: public}, has: {newVisibility: public}}
- {tool: manage, with: {action: copy, workflowId: review, newName: Spare}, keep: {spare: /slug}}
- {tool: manage, with: {action: delete, workflowId: $spare}, has: {deleted: true}}
- {cli: workflow graph review, shows: [look]}
- {start: review, run: review, with: {task: the cart, note: First look}, shows: [Review the cart]}
- {tool: session, with: {action: update-note, executionId: $review, note: Second look}}
- {tool: session, with: {action: executions, search: second}, has: {executions: [{note: Second look, currentNodeId: look}]}}
- {answer: review, with: '{"passed": true}', shows: [*complete]}
- {cli: run show $review --json, has: {status: completed}}
- {cli: run follow $review, shows: [look]}
- {rest: GET /api/v1/runs?status=completed&workflow=review, has: {items: [{executionId: $review}], nextCursor: null}}
- {rest: GET /api/v1/runs/$review/history, has: {items: [{input: {passed: true}}]}}
- {rest: PUT /api/v1/notes/idea, with: {value: Round late, tags: [cart]}}
- {tool: notes, with: {action: list, tag: cart}, has: {total: 1, notes: [{key: idea}]}}
- {tool: notes, with: {action: delete, key: idea}, has: {deleted: true}}
- {tool: token, with: {action: download, workflowId: review}, keep: {download: "Download URL: "}}
- {rest: GET $download, has: {metadata: {version: 1.1.0}}}
- {tool: help, with: {topic: tools}, shows: [start]}
- {rest: GET /api/v1/runs/$plain, fails: true, has: {status: 404, code: EXECUTION_NOT_FOUND}}

# A timer fires when its time has come, and the chain goes on from the old checkpoint.
- {as: owner, rest: GET /api/v1/runs/$timed, has: {currentNodeId: next}}
- days: 3
- {wait: timed, shows: [Ship in two days]}
- {answer: timed, with: *shipped, shows: [*complete]}
- {cli: audit list --kind execution:approve --json, has: [{subjectId: $approved}, {subjectId: $approval}]}
- {cli: audit verify --checkpoint checkpoint.json, with: {checkpoint.json: $checkpoint}}
- {as: operator, cli: audit verify --tenant default}
- {rest: GET /api/v1/tenants/acme/export, shows: ['{"type":"end"', a parcel]}
