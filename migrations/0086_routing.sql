-- The write of a run learns of pools, claims and spend limits, and a run can start in one commit.

-- The view had the columns of its day.
drop view runs;
create view runs with (security_invoker = true) as
select e.*, case
    when e.stop_reason is not null then 'stopped'
    when e.completed_at is not null and e.node_id is not null then 'failed'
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

-- What a start attempt would hold, for a start that has none.
create type run_origin as (workflow_id uuid, version_id uuid, parent_id uuid);

alter type run_extras
    add attribute origin run_origin,
    add attribute needed_pools text[],
    add attribute routing run_routing,
    add attribute not_by uuid[],
    add attribute spend_limit spend_limit,
    add attribute fence uuid,
    add attribute claim_ending text,
    add attribute settles_offer boolean;

-- Turns a start attempt, or the write's own origin, into a run. Returns false if the attempt was used,
-- refused or has expired, or if what the write has assumed no longer holds.
create or replace function create_run(w step_write) returns boolean
    language plpgsql
as $$
declare
    origin run_origin := (w.extras).origin;
    owner uuid := (w.entry).user_id;
    premise constant start_premise := (w.extras).premise;
    needed constant text[] := (w.extras).needed_pools;
begin
    if cardinality(needed) > 0 then
        if cardinality(needed) > (
            select count(*) from pools
            where tenant_id = w.tenant_id and name = any (needed)
              and (starters is null or owner = any (starters))
        ) then
            return false;
        end if;
    end if;

    if origin.workflow_id is null then
        delete from start_attempts
        where tenant_id = w.tenant_id and id = (w.entry).attempt_id
          and refusal is null and expires_at > now()
          and (premise is not distinct from null
               or premise_holds(tenant_id, user_id, workflow_id, version_id, premise))
        returning workflow_id, version_id, parent_id, user_id
        into origin.workflow_id, origin.version_id, origin.parent_id, owner;
        if not found then
            return false;
        end if;
    elsif premise is distinct from null
        and not premise_holds(w.tenant_id, owner, origin.workflow_id, origin.version_id, premise)
    then
        return false;
    end if;

    insert into executions (
        tenant_id, id, user_id, workflow_id, version_id, start_attempt_id, parent_id, row_version,
        revision, node_id, attempt_id, state, wait_began, error_count, note, folded_note,
        completed_at, routing, not_by
    ) values (
        w.tenant_id, w.execution_id, owner, origin.workflow_id, origin.version_id,
        (w.entry).attempt_id, origin.parent_id, 1, (w.position).revision, (w.position).node_id,
        (w.position).attempt_id, w.state,
        case when (w.position).waiting_for_person then 1 end,
        coalesce((w.extras).error_count, 0), (w.extras).note, (w.extras).folded_note,
        case when (w.position).attempt_id is null then now() end, (w.extras).routing,
        (w.extras).not_by
    )
    -- The start attempt has a run already.
    on conflict do nothing;
    if not found then
        return false;
    end if;
    if origin.parent_id is not null then
        update executions set has_children = true, row_version = row_version + 1
        where tenant_id = w.tenant_id and id = origin.parent_id and not has_children;
    end if;
    return true;
end $$;

create function set_spend_limit(w step_write) returns void
    language plpgsql
as $$
begin
    insert into run_spends (tenant_id, execution_id, spend_limit, due_at)
    select tenant_id, id, (w.extras).spend_limit,
           created_at + make_interval(secs => (w.extras).spend_limit.duration)
    from executions where tenant_id = w.tenant_id and id = w.execution_id
    on conflict (tenant_id, execution_id) do update
    set spend_limit = excluded.spend_limit, due_at = excluded.due_at;
end $$;

-- For a write that changes nothing but its run.
create function settle_offer(w step_write) returns void
    language plpgsql
as $$
declare
    how constant text := (w.extras).claim_ending;
    is_answer constant boolean :=
        (w.entry).kind in ('step', 'teleport') and (w.entry).outcome = 'accepted';
begin
    if is_answer and (w.extras).fence is not null and coalesce(how, 'completed') = 'completed' then
        -- The claim has just stood, so there is no offer. It keeps the run, or has ended it.
        update pool_claims set
            answers = answers + 1, ending = how, is_open = how is null or lingers,
            ended_at = case when how is not null then clock_timestamp() end
        where tenant_id = w.tenant_id and id = (w.extras).fence;
    elsif w.read_version > 0 or (w.extras).origin is not distinct from null then
        perform settle_offer(
            w.tenant_id, w.execution_id, how, case when is_answer then (w.entry).credential_id end
        );
    elsif (w.extras).routing.pool is not null and not (w.position).waiting_for_person then
        -- A new run has no claim and no offer to look for.
        perform make_offer(
            w.tenant_id, w.execution_id, (w.extras).origin.parent_id, (w.extras).routing,
            (w.extras).not_by, null
        );
    end if;
end $$;

-- Applies each write whose run is still at the version that its writer read, and returns their places
-- among `writes`. Starting a statement costs more than a row does, so all ordinary steps share two.
create or replace function commit_steps(tenants uuid[], writes step_write[]) returns bigint[]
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
            routing = coalesce((w.extras).routing, e.routing),
            not_by = coalesce((w.extras).not_by, e.not_by),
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
          and ((w.extras).fence is null or claim_stands(w.tenant_id, (w.extras).fence))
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
        if (one.extras).spend_limit is distinct from null then
            perform set_spend_limit(one);
        end if;
        if (one.extras).settles_offer then
            perform settle_offer(one);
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

-- It names three new kinds of history rows.
create or replace view audit_records with (security_invoker = true) as
select tenant_id, written_in, id, 0::bigint as sequence, at, kind, outcome, user_id, credential_id,
       address, subject_id, detail, false as is_history, null::text as entry, null::text as node_id,
       null::text as next_node_id, null::uuid as attempt_id, null::bytea as payload,
       200::bigint + coalesce(octet_length(detail), 0) as bytes
from audit_events
union all
select tenant_id, written_in, execution_id, sequence, at,
       case
           when outcome = 'refused' and (kind = 'unlock' or input = '{"pin":"[redacted]"}')
               then 'lock:attempt_fail'
           when kind = 'start' then 'execution:start'
           when outcome <> 'unknown' and kind in (
               'approve', 'return', 'check', 'attest', 'timeout', 'signal', 'resume', 'migrate', 'fork',
               'release', 'park', 'unpark'
           ) then 'execution:' || kind
           when outcome in ('refused', 'unknown') then 'execution:step_attempt'
           when outcome = 'failed' then 'execution:step_fail'
           when kind in ('step', 'teleport') and next_attempt_id is null then 'execution:complete'
           when kind in ('step', 'teleport') then 'execution:step'
           when kind = 'claim' then 'execution:claim'
           when kind in ('stop', 'cancel') then 'execution:cancel'
           when kind = 'read' then 'context:read'
           when kind in ('decision', 'limit', 'grant') then 'context:' || kind
           when kind = 'recover' then 'execution:recover'
           when kind = 'lock' then 'lock:create'
           when kind = 'unlock' then 'lock:unlock'
           else 'execution:update_context'
       end,
       case
           when outcome = 'accepted' then 'ok'
           when outcome = 'refused' and (kind = 'unlock' or input = '{"pin":"[redacted]"}')
               then 'WRONG_PIN'
           when outcome = 'refused' then 'INVALID_INPUT'
           when outcome = 'failed' then 'NODE_FAILED'
           when outcome = 'unknown' then 'ATTEMPT_OUTCOME_UNKNOWN'
           else outcome
       end,
       user_id, credential_id, address, execution_id, null, true,
       case when kind = 'step' and substring(fingerprint from 33) = 'person' then 'answer' else kind end,
       node_id, next_node_id, attempt_id,
       -- The rest of the row. It may be megabytes, so it is hashed where it lies.
       sha256(record_send(row(
           presented_in, fingerprint, input, errors, path, next_attempt_id, receipt,
           directive_start, directive_end, trailer_start, provenance, terms
       ))),
       300::bigint + coalesce(length(input), 0) + coalesce(length(errors), 0)
           + coalesce(length(receipt), 0) + coalesce(length(provenance), 0)
from history;
