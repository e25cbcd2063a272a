# The calls that made this folder's recording. tests/src/release/script.rs describes the lines.

# An owner, two members and a second tenant.
- as: operator
  rest: POST /api/v1/tenants
  with: {slug: acme, owner: {email: owner@acme.example, password: correct horse}}
  keep: {owner_token: /token}
- rest: POST /api/v1/tenants
  with: {slug: other, owner: {email: outsider@other.example}}
  keep: {outsider_token: /token}
- {rest: POST /api/v1/tenants/acme/invitations, with: {email: author@acme.example}, keep: {author_invite: /inviteUrl}}
- {rest: POST /api/v1/tenants/acme/invitations, with: {email: reader@acme.example}, keep: {reader_invite: /inviteUrl}}
- {rest: PATCH /api/v1/tenants/acme/quotas, with: {liveRuns: 500}}
- {as: author, page: $author_invite, with: {password: correct horse}}
- page: /connections/tokens
  with: {name: Laptop, expiresIn: 30d, scope: [runs, workflows]}
  keep: {author_token: 'id="secret">'}
- {as: reader, page: $reader_invite, with: {password: correct horse}}
- page: /connections/tokens
  with: {name: Laptop, expiresIn: never, scope: [runs, workflows]}
  keep: {reader_token: 'id="secret">'}
- {as: owner, page: /login, with: {email: owner@acme.example, password: correct horse}}
- {rest: POST /api/v1/tokens, with: {name: Revoked}, keep: {revoked_token: /token, revoked_id: /id}}
- rest: DELETE /api/v1/tokens/$revoked_id

# Encrypted secrets, and sources of evidence. The webhook's tenant has no runs, so it is never called.
- {page: /account/channels/telegram, with: {botToken: $bot_token, chatId: $chat}}
- page: /settings/evidence/endpoints
  with: {name: ci, url: "$ci_url/commits/{commit}", credential: $ci_credential}
- page: /settings/evidence/issuers
  with:
    name: tests
    provider: github
    url: $issuer_url
    repository: acme/shop
    definition: acme/ci/.github/workflows/test.yml@refs/heads/main
- {as: outsider, rest: POST /api/v1/webhooks, with: {url: $ci_url/hook, events: [run.stopped]}, keep: {webhook: /id}}
- {tool: settings, with: {action: set, key: retention.days, value: 7}}

# Notes, a playbook, an artifact and knowledge.
- {as: owner, tool: notes, with: {action: save, key: target, value: the test bench}}
- {tool: notes, with: {action: save, key: target, value: staging, tags: [deploy]}}
- {tool: manage, with: {action: save-playbook, name: checklist, content: Check the backups first., visibility: public}}
- {tool: artifacts, with: {action: upload, name: report.html, content: "<html><body>All green</body></html>"}, keep: {artifact: /url}}
- cli: knowledge push . --project shop
  with:
    docs/money.md: "---\ntitle: Money\n---\nAmounts are in cents.\n"
    skills/add-migration/SKILL.md: "---\nname: add-migration\ndescription: Use when a change needs a new column.\n---\nExpand before you contract.\n"
    standards/no-panics.md: "---\ntitle: No panics\nseverity: required\nverification:\n  kind: deterministic\n  check: {glob: \"*.rs\", mustNot: 'unwrap'}\n---\nReturn an error instead.\n"
- {as: author, cli: knowledge push . --personal, with: {docs/mine.md: "I like short answers.\n"}}

# Workflows.
- as: owner
  tool: manage
  keep: {echo: /workflowId}
  with:
    action: create
    workflow: &echo
      slug: echo
      metadata: &metadata {name: Recorded, description: For the release test, version: 1.0.0, schemaVersion: 1}
      variableRegistry:
        count: {type: integer, description: Answers so far, default: 0}
        tone: {type: string, description: How to answer, default: plain, parameter: true}
      runtimePolicy: {externalVariableWrites: {tone: {}}}
      nodes:
        - &start {id: start, type: start, connections: {default: work}}
        - id: work
          type: agent-directive
          directive: "{{task}} Keep it {{tone}}, for {{note:target}}."
          completionCondition: Answered
          inputSchema: &text {type: object, properties: {text: {type: string}, ratio: {type: number}}, required: [text]}
          expressions: [count = count + 1]
          connections: {success: ship}
        - &ship
          id: ship
          type: agent-directive
          directive: "Ship {{work.text}}"
          completionCondition: Shipped
          inputSchema: *text
          connections: {success: end}
        - {id: escape, type: teleport, hint: Start over, directive: Think again, completionCondition: Done, connections: {success: work}}
        - &end {id: end, type: end}
- tool: manage
  with:
    action: create
    workflow:
      slug: child
      metadata: *metadata
      variableRegistry: {topic: {type: string, description: What to look at, default: nothing}}
      nodes:
        - {id: start, type: start, connections: {default: look}}
        - {id: look, type: agent-directive, directive: "Look at {{topic}}", completionCondition: Seen, inputSchema: *text, connections: {success: end}}
        - *end
- tool: manage
  with:
    action: create
    workflow:
      slug: parent
      metadata: *metadata
      variableRegistry: {found: {type: string, description: What the child found, default: ""}}
      nodes:
        - *start
        - &work {id: work, type: agent-directive, directive: Do the work, completionCondition: Done, inputSchema: *text, connections: {success: next}}
        - {id: next, type: subgraph, graphId: child, inputMapping: {work.text: topic}, outputMapping: {look.text: found}, connections: {success: last}}
        - {id: last, type: agent-directive, directive: "Found {{found}}. {{playbook:checklist}}", completionCondition: Done, connections: {success: end}}
        - *end
- tool: manage
  keep: {reviewed: /workflowId}
  with:
    action: create
    workflow:
      slug: reviewed
      metadata: *metadata
      nodes:
        - *start
        - *work
        - &approval {id: next, type: approval, subject: "Release {{work.text}}", expiresAfter: 30d, connections: {approved: ship, returned: work}}
        - *ship
        - *end
- tool: manage
  with:
    action: create
    workflow:
      slug: checked
      metadata: *metadata
      nodes:
        - *start
        - *work
        - id: next
          type: evidence
          kind: checked
          endpoint: ci
          parameters: {commit: "{{work.text}}"}
          passWhen: {operator: eq, left: {contextPath: reply.state}, right: success}
          pollEvery: 1s
          connections: {passed: ship, failed: work}
        - *ship
        - *end
- tool: manage
  with:
    action: create
    workflow:
      slug: attested
      metadata: *metadata
      nodes:
        - *start
        - *work
        - {id: next, type: evidence, kind: attested, issuer: tests, commit: "{{work.text}}", expiresAfter: 2h, connections: {passed: ship, failed: work}}
        - *ship
        - *end
- tool: manage
  with:
    action: create
    workflow:
      slug: signalled
      metadata: *metadata
      nodes: [*start, *work, {id: next, type: wait, signal: deployed, connections: {default: ship}}, *ship, *end]
- tool: manage
  with:
    action: create
    workflow:
      slug: timed
      metadata: *metadata
      nodes: [*start, *work, {id: next, type: wait, duration: 2d, connections: {default: ship}}, *ship, *end]
- tool: manage
  with:
    action: create
    workflow:
      slug: locked
      metadata: *metadata
      nodes: [*start, *work, {id: next, type: lock, reason: "Deploy {{work.text}}", connections: {unlocked: ship}}, *ship, *end]
- tool: manage
  with:
    action: create
    workflow:
      slug: asked
      metadata: *metadata
      nodes:
        - *start
        - *work
        - {id: next, type: agent-directive, directive: Ask the user, completionCondition: Asked, inputSchema: *text, humanGate: {label: Choose a colour}, connections: {success: ship}}
        - *ship
        - *end
- tool: manage
  with:
    action: create
    workflow:
      slug: guided
      metadata: *metadata
      nodes:
        - *start
        - {id: work, type: agent-directive, role: plan, directive: Plan it, completionCondition: Planned, inputSchema: *text, connections: {success: build}}
        - {id: build, type: agent-directive, role: implementation, inputs: [{from: work}], diffField: text, directive: Build it, completionCondition: Built, inputSchema: *text, connections: {success: end}}
        - *end

# A protected workflow with a draft.
- tool: manage
  keep: {protected: /workflowId}
  with:
    action: create
    workflow: {slug: protected, metadata: *metadata, nodes: [*start, *work, *approval, *ship, *end]}
- {page: /protection/$protected, with: {action: protect}}
- tool: manage
  with: {action: edit, workflowId: protected, changes: {updateNodes: [{nodeId: work, changes: {directive: Do the drafted work}}]}}

# Two public workflows with one slug, one with a built-in's, and a private one that is shared.
- tool: manage
  keep: {first_twin: /workflowId}
  with:
    action: create
    workflow:
      slug: twin
      visibility: public
      metadata: *metadata
      nodes: [*start, {id: work, type: agent-directive, directive: The first twin, completionCondition: Done, connections: {success: end}}, *end]
- as: author
  tool: manage
  keep: {second_twin: /workflowId}
  with:
    action: create
    workflow:
      slug: twin
      visibility: public
      metadata: *metadata
      nodes: [*start, {id: work, type: agent-directive, directive: The second twin, completionCondition: Done, connections: {success: end}}, *end]
- tool: manage
  keep: {namesake: /workflowId}
  with:
    action: create
    workflow:
      slug: verified-change
      visibility: public
      metadata: *metadata
      nodes: [*start, {id: work, type: agent-directive, directive: The namesake, completionCondition: Done, connections: {success: end}}, *end]
- {as: owner, tool: manage, with: {action: create-invite, workflowId: child}, keep: {invite: /invite/token}}
- {as: reader, tool: manage, with: {action: accept-invite, token: $invite}}

# Runs that have ended. One is of a workflow that is then deleted.
- {as: owner, start: echo, run: done, with: {task: Greet., note: A finished run}}
- {answer: done, with: {text: 7}, shows: [VALIDATION ERROR]}
- {answer: done, with: {text: "héllo 世界", ratio: 0.1}}
- {answer: done, with: {ratio: 1.0e21, text: bye}, shows: [Workflow completed successfully]}
- {start: echo, run: stopped, with: {task: Give up.}}
- {rest: POST /api/v1/runs/$stopped/stop, with: {reason: No longer needed}}
- tool: manage
  with:
    action: create
    workflow: {slug: deleted, metadata: *metadata, nodes: [*start, *work, {id: next, type: agent-directive, directive: Outlive it, completionCondition: Done, connections: {success: end}}, *end]}
- {start: deleted, run: orphan}
- {tool: manage, with: {action: delete, workflowId: deleted}}

# Live runs: at a step, in a subgraph, and before a subgraph and a playbook.
- {start: echo, run: plain, with: {task: Greet., variables: {tone: warm}}, shows: ["Keep it warm, for staging."]}
- {answer: plain, with: {text: a parcel, ratio: 9007199254740991}}
- {tool: session, with: {action: await-user, executionId: $plain, question: By air or by sea?, options: [Air, Sea]}}
- {start: parent, run: inside}
- {answer: inside, with: {text: the logs}, shows: [Look at the logs]}
- {start: parent, run: outside}
- tool: manage
  with: {action: edit, workflowId: echo, changes: {updateNodes: [{nodeId: ship, changes: {directive: "Send {{work.text}}"}}]}}

# Live runs at each kind of gate, and one beyond its approval.
- {start: reviewed, run: approval}
- {answer: approval, with: {text: version 1}}
- {start: reviewed, run: approved}
- {answer: approved, with: {text: version 2}}
- {approve: $approved_link, with: Mind the cache}
- {wait: approved, shows: [Ship version 2]}
- {rest: POST /api/v1/runs/$approval/usage, with: {nodeId: work, model: a-model, calls: 1, inputTokens: 100, outputTokens: 10}}
- {start: checked, run: checked}
- {answer: checked, with: {text: 7f93a73b8273af5d35fcd70661704c1cadc57054}}
- {start: attested, run: attested}
- {answer: attested, with: {text: 7f93a73b8273af5d35fcd70661704c1cadc57054}}
- {start: signalled, run: signalled}
- {answer: signalled, with: {text: the site}}
- {start: timed, run: timed}
- {answer: timed, with: {text: in two days}}
- {start: locked, run: locked}
- {answer: locked, with: {text: the vault}}
- {message: Deploy the vault, keep: {pin: "PIN: "}}
- {start: asked, run: asked}
- {answer: asked, with: {text: the paint}}
- message: Choose a colour
- {start: protected, run: guarded, shows: [Do the work]}

# A run with knowledge, memory and a person's note.
- {start: guided, run: guided, with: {task: Add refunds., project: shop}, shows: [Amounts are in cents.]}
- {tool: context, with: {action: memory, executionId: $guided, operations: [{op: add, text: The shop is built with pnpm.}]}}
- {page: /runs/$guided/decisions, with: {kind: rule, text: Never touch the ledger.}}
- {answer: guided, with: {text: Refund in two steps}, shows: [Never touch the ledger.]}

# A run that a program drives, one that is only prepared, and a built-in's in the first tenant.
- {rest: POST /api/v1/starts, with: {workflowId: echo, task: Count.}, keep: {driven_start: /startAttemptId}}
- {rest: POST /api/v1/starts/$driven_start/execute, keep: {driven: /executionId, driven_attempt: /step/attemptId}, receipt: true}
- {rest: PUT /api/v1/runs/$driven/attempts/$driven_attempt, with: {input: {text: one}}, keep: {driven_attempt: /step/attemptId}, receipt: true}
- {tool: start, with: {action: prepare, workflowId: echo, task: Come later.}, keep: {prepared: "Start attempt ID: "}}
- {as: local, start: quick-task, run: builtin, with: {task: Fix the typo.}}

# The steps that stand, and the sealed history.
- {tool: session, with: {action: current_step, executionId: $builtin}, receipt: true}
- {as: owner, tool: session, with: {action: current_step, executionId: $approved}, receipt: true}
- {tool: session, with: {action: current_step, executionId: $inside}, receipt: true}
- {tool: session, with: {action: current_step, executionId: $guided}, receipt: true}
- {rest: GET /api/v1/audit/checkpoint, keep: {checkpoint: ""}}
