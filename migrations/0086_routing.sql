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

create function may_start_in(tenant uuid, member uuid, pool_names text[]) returns boolean
    language plpgsql stable
as $$
begin
    return cardinality(pool_names) <= (
        select count(*) from pools
        where tenant_id = tenant and name = any (pool_names)
          and (starters is null or member = any (starters))
    );
end $$;

drop function create_run(step_write);

-- Turns the writes at `places` into runs, each from its start attempt or its own origin, and returns
-- the places of those that it made. One is left out if its attempt was used, refused or has expired,
-- or if what it has assumed no longer holds.
create function create_runs(tenants text, writes step_write[], places bigint[]) returns bigint[]
    language plpgsql
as $$
declare
    setting text;
    place bigint;
    w step_write;
    extras run_extras;
    owner uuid;
    origin run_origin;
    assumed record;
    last_assumed record;
    holds boolean;
    admitted bigint[];
    ids uuid[];
    owners uuid[];
    origins run_origin[];
    made bigint[];
begin
    foreach place in array places loop
        w := writes[place];
        extras := w.extras;
        owner := (w.entry).user_id;
        origin := extras.origin;
        setting := set_config('clew.tenant', w.tenant_id::text, true);

        -- The starts of a burst are alike, and share one check.
        assumed := row(w.tenant_id, owner, origin, extras.premise, extras.needed_pools);
        if assumed is distinct from last_assumed then
            last_assumed := assumed;
            holds := (coalesce(cardinality(extras.needed_pools), 0) = 0
                      or may_start_in(w.tenant_id, owner, extras.needed_pools))
                and (origin.workflow_id is null or extras.premise is not distinct from null
                     or premise_holds(
                         w.tenant_id, owner, origin.workflow_id, origin.version_id, extras.premise
                     ));
        end if;
        continue when not holds;

        if origin.workflow_id is null then
            delete from start_attempts a
            where a.tenant_id = w.tenant_id and a.id = (w.entry).attempt_id
              and a.refusal is null and a.expires_at > now()
              and (extras.premise is not distinct from null
                   or premise_holds(a.tenant_id, a.user_id, a.workflow_id, a.version_id, extras.premise))
            returning a.workflow_id, a.version_id, a.parent_id, a.user_id
            into origin.workflow_id, origin.version_id, origin.parent_id, owner;
            continue when not found;
        end if;
        admitted := admitted || place;
        ids := ids || w.execution_id;
        owners := owners || owner;
        origins := origins || origin;
    end loop;

    setting := set_config('clew.tenant', tenants, true);
    with inserted as (
        insert into executions (
            tenant_id, id, user_id, workflow_id, version_id, start_attempt_id, parent_id,
            row_version, revision, node_id, attempt_id, state, wait_began, error_count, note,
            folded_note, completed_at, routing, not_by
        )
        select s.tenant_id, s.execution_id, owners[n], origins[n].workflow_id, origins[n].version_id,
               (s.entry).attempt_id, origins[n].parent_id, 1, (s.position).revision,
               (s.position).node_id, (s.position).attempt_id, s.state,
               case when (s.position).waiting_for_person then 1 end,
               coalesce((s.extras).error_count, 0), (s.extras).note, (s.extras).folded_note,
               case when (s.position).attempt_id is null then now() end, (s.extras).routing,
               (s.extras).not_by
        from unnest(writes) with ordinality s, array_position(admitted, s.ordinality) n
        where n is not null
        -- The start attempt has a run already.
        on conflict do nothing
        returning id
    )
    select array(select admitted[array_position(ids, id)] from inserted) into made;

    for n in 1..coalesce(cardinality(admitted), 0) loop
        continue when origins[n].parent_id is null or admitted[n] <> all (made);
        update executions set has_children = true, row_version = row_version + 1
        where tenant_id = writes[admitted[n]].tenant_id and id = origins[n].parent_id
          and not has_children;
    end loop;
    return made;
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

-- Stores what else the writes at `places` hold, once their runs are written. The two things that every
-- run in a pool does are gathered, and take one statement each.
create function apply_extras(tenants text, writes step_write[], places bigint[]) returns void
    language plpgsql
as $$
declare
    setting text;
    place bigint;
    w step_write;
    extras run_extras;
    tenant uuid;
    has_webhooks boolean;
    is_answer boolean;
    answering bigint[];
    offered bigint[];
begin
    foreach place in array places loop
        w := writes[place];
        extras := w.extras;
        if w.tenant_id is distinct from tenant then
            tenant := w.tenant_id;
            setting := set_config('clew.tenant', tenant::text, true);
            has_webhooks := null;
        end if;
        if cardinality(extras.events) > 0 then
            if has_webhooks is null then
                has_webhooks := exists (select from webhooks where tenant_id = tenant);
            end if;
            if has_webhooks or extras.gate is distinct from null then
                perform enqueue_run_jobs(w);
            end if;
        end if;
        if cardinality(extras.added_value_ids || extras.removed_value_ids) > 0 then
            perform change_run_values(w);
        end if;
        if extras.spend_limit is distinct from null then
            perform set_spend_limit(w);
        end if;
        continue when extras.settles_offer is not true;

        is_answer := (w.entry).kind in ('step', 'teleport') and (w.entry).outcome = 'accepted';
        if is_answer and extras.fence is not null
            and coalesce(extras.claim_ending, 'completed') = 'completed'
        then
            -- The claim has just stood, so there is no offer. It keeps the run, or has ended it.
            answering := answering || place;
        elsif w.read_version > 0 or (extras.origin).workflow_id is null
            or (extras.origin).parent_id is not null
        then
            perform settle_offer(
                tenant, w.execution_id, extras.claim_ending,
                case when is_answer then (w.entry).credential_id end
            );
        elsif (extras.routing).pool is not null and not (w.position).waiting_for_person then
            -- A new run with no parent has no claim, offer or root to look for.
            offered := offered || place;
        end if;
    end loop;

    setting := set_config('clew.tenant', tenants, true);
    if answering is not null then
        update pool_claims c set
            answers = c.answers + 1, ending = (s.extras).claim_ending,
            is_open = (s.extras).claim_ending is null or lingers,
            ended_at = case when (s.extras).claim_ending is not null then clock_timestamp() end
        from unnest(writes) with ordinality s
        where s.ordinality = any (answering) and c.tenant_id = any (array[s.tenant_id])
          and c.id = (s.extras).fence;
    end if;
    if offered is not null then
        insert into offers (tenant_id, execution_id, pool, priority, round, not_by)
        select s.tenant_id, s.execution_id, (s.extras).routing.pool, (s.extras).routing.priority,
               1 + coalesce((
                   select round from pools
                   where tenant_id = s.tenant_id and name = (s.extras).routing.pool
               ), 0),
               (s.extras).not_by
        from unnest(writes) with ordinality s
        where s.ordinality = any (offered);
    end if;
end $$;

-- Applies each write whose run is still at the version that its writer read, and returns their places
-- among `writes`. Starting a statement costs more than a row does, so the writes share theirs.
create or replace function commit_steps(tenants uuid[], writes step_write[]) returns bigint[]
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
    set enable_bitmapscan = off set jit = off
as $$
declare
    names constant text := array_to_string(tenants, ',');
    setting text;
    won bigint[];
    starts bigint[];
    unusual bigint[];
begin
    if cardinality(writes) = 0 then
        return '{}';
    end if;

    setting := set_config('clew.tenant', names, true);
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
        returning w.ordinality, w.extras is distinct from null as has_extras
    )
    select array(select ordinality from moved), array(select ordinality from moved where has_extras),
           array(select ordinality from unnest(writes) with ordinality where read_version = 0)
    into won, unusual, starts;

    if cardinality(starts) > 0 then
        starts := create_runs(names, writes, starts);
        won := won || starts;
        unusual := unusual || starts;
    end if;
    if cardinality(unusual) > 0 then
        perform apply_extras(names, writes, unusual);
    end if;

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
