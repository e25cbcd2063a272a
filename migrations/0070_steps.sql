-- Runs with their status, which is derived here and nowhere else.
create view runs with (security_invoker = true) as
select e.*, case
    when e.stop_reason is not null then 'stopped'
    when e.completed_at is not null then 'completed'
    when exists (
        select from locks
        where tenant_id = e.tenant_id and execution_id = e.id and unlocked_at is null
    ) then 'locked'
    when e.wait_began is not null or exists (
        select from annotations
        where tenant_id = e.tenant_id and execution_id = e.id and question is not null
          and question_attempt_id = e.attempt_id
    ) then 'waiting-user'
    else 'waiting-agent'
end as status
from executions e;
grant select on runs to clew_app;

-- The write of a run, in parts, of which an ordinary step leaves `extras` null. The store's
-- run_write.rs says what each field means. `run_write` and its functions stay for the release before,
-- whose processes may still be running.
create type run_position as (
    revision integer, node_id text, attempt_id uuid, waiting_for_person boolean
);

create type run_entry as (
    user_id uuid, credential_id uuid, address text, model text, kind text, outcome text,
    node_id text, attempt_id uuid, presented_in bigint, fingerprint bytea, input bytea, path text[],
    receipt bytea, provenance bytea, terms bytea
);

create type gate_notice as (label bytea, notifies boolean, reminds_after_seconds bigint);

create type run_extras as (
    premise start_premise, version_id uuid, note bytea, folded_note bytea, stop_reason bytea,
    errors bytea, error_count integer, events text[], gate gate_notice, traceparent text,
    added_value_ids bigint[], added_values bytea[], removed_value_ids bigint[]
);

create type step_write as (
    tenant_id uuid, execution_id uuid, read_version bigint, follows_version boolean,
    position run_position, state bytea, entry run_entry, extras run_extras
);

-- Turns a start attempt into a run. Returns false if it was used, refused or has expired, or if the
-- write's premise no longer holds.
create function create_run(w step_write) returns boolean
    language plpgsql
as $$
declare
    prepared start_attempts;
begin
    delete from start_attempts
    where tenant_id = w.tenant_id and id = (w.entry).attempt_id
      and refusal is null and expires_at > now()
      and ((w.extras).premise is not distinct from null
           or premise_holds(tenant_id, user_id, workflow_id, version_id, (w.extras).premise))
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
        prepared.id, prepared.parent_id, 1, (w.position).revision, (w.position).node_id,
        (w.position).attempt_id, w.state,
        case when (w.position).waiting_for_person then 1 end,
        coalesce((w.extras).error_count, 0), (w.extras).note, (w.extras).folded_note,
        case when (w.position).attempt_id is null then now() end
    );
    if prepared.parent_id is not null then
        update executions set has_children = true, row_version = row_version + 1
        where tenant_id = w.tenant_id and id = prepared.parent_id and not has_children;
    end if;
    return true;
end $$;

create function change_run_values(w step_write) returns void
    language plpgsql
as $$
begin
    delete from execution_values
    where tenant_id = w.tenant_id and execution_id = w.execution_id
      and id = any ((w.extras).removed_value_ids);
    insert into execution_values (tenant_id, execution_id, id, value)
    select w.tenant_id, w.execution_id, added.id, added.value
    from unnest((w.extras).added_value_ids, (w.extras).added_values) as added (id, value);
end $$;

-- For a write that has events, once its run has been written.
create function enqueue_run_jobs(w step_write) returns void
    language plpgsql
as $$
declare
    gate constant gate_notice := (w.extras).gate;
begin
    -- All that a tenant with no webhook pays.
    if exists (select from webhooks where tenant_id = w.tenant_id) then
        insert into jobs (
            tenant_id, kind, receiver_id, execution_id, sequence, workflow_id, node_id, traceparent
        )
        select w.tenant_id, event, hook.id, run.id, w.read_version + 1, run.workflow_id, run.node_id,
               (w.extras).traceparent
        from unnest((w.extras).events) as event
        join webhooks hook on hook.tenant_id = w.tenant_id and event = any (hook.events)
        join executions run on (run.tenant_id, run.id) = (w.tenant_id, w.execution_id);
    end if;

    if gate.notifies or gate.reminds_after_seconds is not null then
        insert into jobs (
            tenant_id, kind, receiver_id, execution_id, sequence, gate_label, traceparent, due_at
        )
        select w.tenant_id, notice.kind, run.user_id, run.id, w.read_version + 1, gate.label,
               (w.extras).traceparent,
               -- Cut to a century: a time out of range would fail the step.
               now() + make_interval(secs => least(notice.delay, 3155760000))
        from executions run, (values
            ('gate.notice', case when gate.notifies then 0 end),
            ('gate.reminder', gate.reminds_after_seconds)
        ) as notice (kind, delay)
        where (run.tenant_id, run.id) = (w.tenant_id, w.execution_id) and notice.delay is not null;
    end if;
end $$;

-- Applies each write whose run is still at the version that its writer read, and returns their places
-- among `writes`. Starting a statement costs more than a row does, so all ordinary steps share two.
create function commit_steps(tenants uuid[], writes step_write[]) returns bigint[]
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
    set enable_bitmapscan = off set jit = off
as $$
declare
    setting text;
    won bigint[];
    unusual bigint[];
    place bigint;
    one step_write;
begin
    if cardinality(writes) = 0 then
        return '{}';
    end if;

    setting := set_config('clew.tenant', array_to_string(tenants, ','), true);
    with moved as (
        update executions e set
            row_version = e.row_version + 1,
            version_id = coalesce((w.extras).version_id, e.version_id),
            revision = (w.position).revision,
            node_id = (w.position).node_id,
            attempt_id = (w.position).attempt_id,
            state = coalesce(w.state, e.state),
            wait_began = case
                when (w.extras).gate is distinct from null then e.row_version + 1
                when (w.position).waiting_for_person then e.wait_began
            end,
            error_count = e.error_count + coalesce((w.extras).error_count, 0),
            note = coalesce((w.extras).note, e.note),
            folded_note = coalesce((w.extras).folded_note, e.folded_note),
            stop_reason = coalesce(e.stop_reason, (w.extras).stop_reason),
            updated_at = now(),
            completed_at =
                coalesce(e.completed_at, case when (w.position).attempt_id is null then now() end)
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
        where read_version = 0 or extras is distinct from null
    ) into won, unusual;

    foreach place in array unusual loop
        one := writes[place];
        setting := set_config('clew.tenant', one.tenant_id::text, true);
        if one.read_version = 0 and create_run(one) then
            won := won || place;
        end if;
        continue when place <> all (won);
        if cardinality((one.extras).events) > 0 then
            perform enqueue_run_jobs(one);
        end if;
        if cardinality((one.extras).added_value_ids || (one.extras).removed_value_ids) > 0 then
            perform change_run_values(one);
        end if;
    end loop;

    setting := set_config('clew.tenant', array_to_string(tenants, ','), true);
    insert into history (
        tenant_id, execution_id, sequence, user_id, credential_id, kind, outcome, node_id,
        attempt_id, presented_in, fingerprint, input, errors, path, next_node_id, next_attempt_id,
        receipt, address, model, provenance, terms, written_in
    )
    select w.tenant_id, w.execution_id, w.read_version + 1, (entry).user_id, (entry).credential_id,
           (entry).kind, (entry).outcome, (entry).node_id, (entry).attempt_id, (entry).presented_in,
           (entry).fingerprint, (entry).input, (extras).errors, (entry).path, (w.position).node_id,
           (w.position).attempt_id, (entry).receipt, (entry).address::inet, (entry).model,
           (entry).provenance, (entry).terms, (select audit_position(pg_current_xact_id()))
    from unnest(writes) with ordinality w
    where ordinality = any (won);
    return won;
end $$;
