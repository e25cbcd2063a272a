-- The group commit: the functions that write runs and start attempts, many at a time.
--
-- They run as the caller and name their writes' tenants, so the policies hold throughout. Their plans
-- are made once, perhaps while the tables are empty, and must still suit them when they are full.

-- What a start has taken from a cache, instead of reading it.
create type start_premise as (
    -- The name that has led to its workflow. Both are null for an id.
    handle     text,
    slug       text,
    generation bigint,
    has_memory boolean
);

create function premise_holds(
    tenant uuid, member uuid, workflow uuid, version uuid, premise start_premise
) returns boolean
    language plpgsql stable
as $$
declare
    finds_only_this boolean;
begin
    -- Two statements, so that each has a plan for its own index.
    if premise.slug is null then
        select version_id = version and not is_withdrawn into finds_only_this
        from find_workflows(tenant, member, workflow, null, null);
    else
        select bool_and(version_id = version and not is_withdrawn) into finds_only_this
        from find_workflows(tenant, member, null, premise.handle, premise.slug);
    end if;
    -- A built-in is what a name means when it finds nothing else.
    if finds_only_this is null then
        finds_only_this := exists (select from builtin_versions where id = version);
    end if;
    return finds_only_this and exists (
        select from context_standing(tenant, member)
        where generation = premise.generation and has_memory = premise.has_memory
    );
end $$;

create type start_write as (
    tenant_id    uuid,
    id           uuid,
    user_id      uuid,
    execution_id uuid,
    workflow_id  uuid,
    version_id   uuid,
    parent_id    uuid,
    request      bytea,
    premise      start_premise
);

-- Stores each attempt whose premise holds, and returns their places among `starts`. A person's oldest
-- unused attempts make way. That waits for no lock, so it cannot deadlock with the writes before it.
create function commit_starts(starts start_write[], lifetime_minutes integer, most_unused integer)
    returns bigint[]
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
    set enable_bitmapscan = off set jit = off
as $$
declare
    s start_write;
    tenant text;
    unused bigint;
    won bigint[] := '{}';
begin
    for place in 1 .. cardinality(starts) loop
        s := starts[place];
        tenant := set_config('clew.tenant', s.tenant_id::text, true);
        continue when s.premise is distinct from null
            and not premise_holds(s.tenant_id, s.user_id, s.workflow_id, s.version_id, s.premise);

        insert into start_attempts (
            tenant_id, id, user_id, execution_id, workflow_id, version_id, parent_id, request,
            expires_at
        ) values (
            s.tenant_id, s.id, s.user_id, s.execution_id, s.workflow_id, s.version_id, s.parent_id,
            s.request, now() + make_interval(mins => lifetime_minutes)
        )
        on conflict do nothing
        returning (
            select count(*) from start_attempts
            where tenant_id = s.tenant_id and user_id = s.user_id and refusal is null
        ) into unused;
        won := won || place::bigint;

        if unused >= most_unused then
            delete from start_attempts where tenant_id = s.tenant_id and id = any (array(
                select id from start_attempts where tenant_id = s.tenant_id and id = any (array(
                    select id from start_attempts
                    where tenant_id = s.tenant_id and user_id = s.user_id and refusal is null
                    order by expires_at desc offset most_unused
                ))
                for update skip locked
            ));
        end if;
    end loop;
    return won;
end $$;

create type run_write as (
    tenant_id          uuid,
    execution_id       uuid,
    -- The row version that the writer read, or 0 to create the run from `attempt_id`.
    read_version       bigint,
    -- Whether the write goes on with the run's version, which must then not be withdrawn.
    follows_version    boolean,
    -- Only for a write that creates its run.
    premise            start_premise,
    -- Null leaves the run pinned as it is.
    version_id         uuid,
    revision           integer,
    -- Null leaves the state, and the note, as they are.
    state              bytea,
    note               bytea,
    folded_note        bytea,
    stop_reason        bytea,
    waiting_for_person boolean,
    -- What the tenant's webhooks hear of.
    events             text[],
    -- Null unless the run has just arrived at a human gate.
    gate_label         bytea,
    gate_notifies      boolean,
    gate_reminds_after bigint,
    new_errors         integer,
    added_value_ids    bigint[],
    added_values       bytea[],
    removed_value_ids  bigint[],
    user_id            uuid,
    credential_id      uuid,
    address            text,
    model              text,
    -- The trace that the write's jobs go on with.
    traceparent        text,
    kind               text,
    outcome            text,
    node_id            text,
    attempt_id         uuid,
    presented_in       bigint,
    fingerprint        bytea,
    input              bytea,
    errors             bytea,
    path               text[],
    next_node_id       text,
    next_attempt_id    uuid,
    receipt            bytea,
    directive_start    integer,
    directive_end      integer,
    trailer_start      integer,
    provenance         bytea,
    terms              bytea
);

-- Turns a start attempt into a run. Returns false if it was used, refused or has expired, or if the
-- write's premise no longer holds.
create function create_run(w run_write) returns boolean
    language plpgsql
as $$
declare
    prepared start_attempts;
begin
    delete from start_attempts
    where tenant_id = w.tenant_id and id = w.attempt_id and refusal is null and expires_at > now()
      and (w.premise is not distinct from null
           or premise_holds(tenant_id, user_id, workflow_id, version_id, w.premise))
    returning * into prepared;
    if not found then
        return false;
    end if;

    insert into executions (
        tenant_id, id, user_id, workflow_id, version_id, start_attempt_id, parent_id, row_version,
        revision, node_id, attempt_id, state, wait_began, error_count, note, folded_note,
        completed_at
    ) values (
        w.tenant_id, w.execution_id, prepared.user_id, prepared.workflow_id, prepared.version_id,
        prepared.id, prepared.parent_id, 1, w.revision, w.next_node_id, w.next_attempt_id, w.state,
        case when w.waiting_for_person then 1 end, w.new_errors, w.note, w.folded_note,
        case when w.next_attempt_id is null then now() end
    );
    if prepared.parent_id is not null then
        update executions set has_children = true, row_version = row_version + 1
        where tenant_id = w.tenant_id and id = prepared.parent_id and not has_children;
    end if;
    return true;
end $$;

create function change_run_values(w run_write) returns void
    language plpgsql
as $$
begin
    delete from execution_values
    where tenant_id = w.tenant_id and execution_id = w.execution_id
      and id = any (w.removed_value_ids);
    insert into execution_values (tenant_id, execution_id, id, value)
    select w.tenant_id, w.execution_id, added.id, added.value
    from unnest(w.added_value_ids, w.added_values) as added (id, value);
end $$;

-- For a write that has events, once its run has been written.
create function enqueue_run_jobs(w run_write) returns void
    language plpgsql
as $$
begin
    -- All that a tenant with no webhook pays.
    if exists (select from webhooks where tenant_id = w.tenant_id) then
        insert into jobs (
            tenant_id, kind, receiver_id, execution_id, sequence, workflow_id, node_id, traceparent
        )
        select w.tenant_id, event, hook.id, run.id, w.read_version + 1, run.workflow_id, run.node_id,
               w.traceparent
        from unnest(w.events) as event
        join webhooks hook on hook.tenant_id = w.tenant_id and event = any (hook.events)
        join executions run on (run.tenant_id, run.id) = (w.tenant_id, w.execution_id);
    end if;

    if w.gate_notifies or w.gate_reminds_after is not null then
        insert into jobs (
            tenant_id, kind, receiver_id, execution_id, sequence, gate_label, traceparent, due_at
        )
        select w.tenant_id, notice.kind, run.user_id, run.id, w.read_version + 1, w.gate_label,
               w.traceparent,
               -- Cut to a century: a time out of range would fail the step.
               now() + make_interval(secs => least(notice.delay, 3155760000))
        from executions run, (values
            ('gate.notice', case when w.gate_notifies then 0 end),
            ('gate.reminder', w.gate_reminds_after)
        ) as notice (kind, delay)
        where (run.tenant_id, run.id) = (w.tenant_id, w.execution_id) and notice.delay is not null;
    end if;
end $$;

-- Applies each write whose run is still at the version that its writer read, and returns their places
-- among `writes`. Starting a statement costs more than a row does, so all ordinary steps share two.
create function commit_run_writes(tenants uuid[], writes run_write[]) returns bigint[]
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
    set enable_bitmapscan = off set jit = off
as $$
declare
    setting text;
    won bigint[];
    unusual bigint[];
    place bigint;
    one run_write;
begin
    if cardinality(writes) = 0 then
        return '{}';
    end if;

    setting := set_config('clew.tenant', array_to_string(tenants, ','), true);
    with moved as (
        update executions e set
            row_version = e.row_version + 1,
            version_id = coalesce(w.version_id, e.version_id),
            revision = w.revision,
            node_id = w.next_node_id,
            attempt_id = w.next_attempt_id,
            state = coalesce(w.state, e.state),
            wait_began = case
                when w.gate_notifies is not null then e.row_version + 1
                when w.waiting_for_person then e.wait_began
            end,
            error_count = e.error_count + w.new_errors,
            note = coalesce(w.note, e.note),
            folded_note = coalesce(w.folded_note, e.folded_note),
            stop_reason = coalesce(e.stop_reason, w.stop_reason),
            updated_at = now(),
            completed_at =
                coalesce(e.completed_at, case when w.next_attempt_id is null then now() end)
        from unnest(writes) with ordinality w
        -- `any` leaves the planner one way to join: a look-up for each write, in their order.
        where e.tenant_id = any (array[w.tenant_id]) and e.id = w.execution_id
          and e.row_version = w.read_version
          and not (w.follows_version and exists (
              select from withdrawn_versions gone
              where gone.tenant_id = e.tenant_id and gone.version_id = e.version_id offset 0
          ))
        returning w.ordinality
    )
    select array(select ordinality from moved), array(
        select ordinality from unnest(writes) with ordinality
        where read_version = 0 or cardinality(events) > 0
           or cardinality(added_value_ids) + cardinality(removed_value_ids) > 0
    ) into won, unusual;

    foreach place in array unusual loop
        one := writes[place];
        setting := set_config('clew.tenant', one.tenant_id::text, true);
        if one.read_version = 0 and create_run(one) then
            won := won || place;
        end if;
        continue when place <> all (won);
        if cardinality(one.events) > 0 then
            perform enqueue_run_jobs(one);
        end if;
        if cardinality(one.added_value_ids) + cardinality(one.removed_value_ids) > 0 then
            perform change_run_values(one);
        end if;
    end loop;

    setting := set_config('clew.tenant', array_to_string(tenants, ','), true);
    insert into history (
        tenant_id, execution_id, sequence, user_id, credential_id, kind, outcome, node_id,
        attempt_id, presented_in, fingerprint, input, errors, path, next_node_id, next_attempt_id,
        receipt, directive_start, directive_end, trailer_start, address, model, provenance, terms,
        written_in
    )
    select tenant_id, execution_id, read_version + 1, user_id, credential_id, kind, outcome, node_id,
           attempt_id, presented_in, fingerprint, input, errors, path, next_node_id, next_attempt_id,
           receipt, directive_start, directive_end, trailer_start, address::inet, model, provenance,
           terms, (select audit_position(pg_current_xact_id()))
    from unnest(writes) with ordinality w
    where ordinality = any (won);
    return won;
end $$;
