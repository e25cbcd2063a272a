-- Parallel branches: a run's fan-out, and a row for each of its branches.
--
-- A branch's commits write its own row and no other, so branches do not queue. `tend_fan_out` counts
-- their ends and admits the next ones, under the lock of the fan-out's row. It never waits for a
-- branch's row, and so cannot deadlock with a batch of commits. Whatever is left to do has a `due_at`.

-- One visit to a parallel node.
create table fan_outs (
    tenant_id    uuid not null,
    execution_id uuid not null,
    visit        bigint not null,
    -- JSON: all that its branches share.
    plan         bytea not null,
    total        integer not null,
    max_active   integer not null,
    -- One failure more ends it.
    tolerated    integer not null,
    -- How many branches the step that opened it has named.
    named        integer not null,
    -- The outermost fan-out that it is within, or itself. That one counts the branches of them all.
    top_id       uuid not null,
    top_visit    bigint not null,
    tree_size    integer not null,
    -- No branch before this one is pending.
    next_index   integer not null default 0,
    -- The branches that were admitted, and whose end is not counted yet.
    active       integer not null default 0,
    succeeded    integer not null,
    failed       integer not null,
    -- Under a `usd` limit: how many have ended since a cost was last reported.
    unreported   integer not null default 0,
    -- Once it has one, no branch starts, and those that live are stopped.
    ending       text check (ending in ('done', 'failed', 'expired', 'left')),
    -- Why it has failed, if not by its branches.
    error        text,
    -- Whether a branch may be parked while its parent is not, or the other way round.
    is_unsettled boolean not null default false,
    due_at       timestamptz,
    primary key (tenant_id, execution_id, visit),
    foreign key (tenant_id, execution_id, visit) references holds on delete cascade
) with (fillfactor = 50);
create index on fan_outs (due_at) where due_at is not null;
call isolate_by_tenant('fan_outs');
create policy definer on fan_outs for select to current_user using (true);
grant select, insert, update on fan_outs to clew_app;

create table branches (
    tenant_id    uuid not null,
    parent_id    uuid not null,
    visit        bigint not null,
    index        integer not null,
    name         text,
    item         bytea not null,
    status       text not null
        check (status in ('pending', 'starting', 'running', 'completed', 'failed', 'stopped')),
    -- Before it runs: the id that it is to have, if that has been shown already.
    execution_id uuid,
    -- While it is starting: when to try again. Once it has ended: when, until that is counted.
    due_at       timestamptz,
    -- Whether it was stopped because the fan-out had ended.
    was_cut      boolean not null default false,
    -- Both as JSON. They are kept here, since retention may remove the branch before its parent joins.
    output       bytea,
    clearance    bytea,
    -- Why it could not start.
    error        text,
    primary key (tenant_id, parent_id, visit, index),
    foreign key (tenant_id, parent_id, visit) references fan_outs on delete cascade
);
create index on branches (tenant_id, parent_id, visit) where due_at is not null;
create index on branches (tenant_id, parent_id, visit, index) where status = 'running';
alter table branches set (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_index_cleanup = on
);
call isolate_by_tenant('branches');
create policy definer on branches for select to current_user using (true);
grant select, insert, update on branches to clew_app;

create type run_branch as (parent uuid, visit bigint, index integer);
alter type run_routing add attribute branch run_branch;
alter type run_extras add attribute output bytea, add attribute clearance bytea;

-- A run, and the runs that it is a branch of.
create function line_of(tenant uuid, run uuid) returns setof uuid
    language plpgsql stable rows 5
as $$
begin
    while run is not null loop
        return next run;
        select (routing).branch.parent into run from executions where (tenant_id, id) = (tenant, run);
    end loop;
end $$;

-- The guard that starts a branch once.
create function start_branch(tenant uuid, branch run_branch, run uuid) returns boolean
    language plpgsql
as $$
begin
    update branches set status = 'running', execution_id = run, due_at = null
    where (tenant_id, parent_id, visit, index) = (tenant, branch.parent, branch.visit, branch.index)
      and status = 'starting' and (
          select ending is null from fan_outs
          where (tenant_id, execution_id, visit) = (tenant, branch.parent, branch.visit)
      );
    return found;
end $$;

-- An ended run takes further writes, such as a report of usage. Those find no running branch.
create function end_branch(w step_write) returns void
    language plpgsql
as $$
declare
    branch constant run_branch := (w.extras).routing.branch;
begin
    update branches set
        status = case
            when (w.extras).stop_reason is not null then 'stopped'
            when (w.position).node_id is not null then 'failed'
            else 'completed'
        end,
        output = (w.extras).output, clearance = (w.extras).clearance, due_at = clock_timestamp()
    where (tenant_id, parent_id, visit, index) = (w.tenant_id, branch.parent, branch.visit, branch.index)
      and status = 'running' and execution_id = w.execution_id;
end $$;

-- For a write that parks a run, or lets it go on. If it parks a branch for its parent's sake, the
-- parent may have gone on meanwhile.
create function unsettle_fan_outs(w step_write) returns void
    language plpgsql
as $$
declare
    routing constant run_routing := (w.extras).routing;
begin
    update fan_outs set is_unsettled = true, due_at = '-infinity'
    where routing.parked = 'parent' and ending is null
      and (tenant_id, execution_id, visit) = (w.tenant_id, (routing.branch).parent, (routing.branch).visit);
    update fan_outs set is_unsettled = true, due_at = '-infinity', unreported = 0
    where (tenant_id, execution_id) = (w.tenant_id, w.execution_id) and ending is null;
end $$;

create type admitted_branch as (index integer, execution_id uuid, item bytea);
create type running_branch as (execution_id uuid, owner_id uuid);

-- One round: counts the ends that are new, and returns at most `at_most` branches to start, or to
-- bring into line with the parent. What is handed out comes due again after `lease`.
create function tend_fan_out(tenant uuid, run uuid, at_visit bigint, at_most integer, lease interval)
    returns table (
        owner_id uuid, routing run_routing, has_ended boolean, is_to_join boolean,
        is_unpriced boolean, plan bytea, to_start admitted_branch[], to_settle running_branch[]
    )
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
    set enable_bitmapscan = off set jit = off
as $$
#variable_conflict use_column
declare
    -- A round that a crash undoes is made again, and whatever builds on it flushes it too.
    setting constant text := set_config('synchronous_commit', 'off', true);
    f fan_outs;
    parent record;
    hold record;
    news record;
    is_paused boolean;
    is_priced boolean;
    admitted admitted_branch[];
begin
    select * into f from fan_outs where (tenant_id, execution_id, visit) = (tenant, run, at_visit)
    for no key update;
    if not found then
        return;
    end if;
    -- Read under the lock, which each write to the parent that matters here takes too.
    select e.user_id, e.routing into parent from executions e where (tenant_id, id) = (tenant, run);
    select expires_at, result is null as is_open into hold
    from holds where (tenant_id, execution_id, visit) = (tenant, run, at_visit);
    owner_id := parent.user_id;
    routing := parent.routing;
    is_paused := (parent.routing).parked is not null;
    is_priced := (parent.routing).unreported is not null;

    with ended as (
        select ctid as place, due_at from branches
        where (tenant_id, parent_id, visit) = (tenant, run, at_visit) and due_at is not null
          and status <> 'starting'
        for update skip locked
    ), counted as (
        update branches set due_at = null, was_cut = status = 'stopped' and f.ending is not null
        where ctid = any (array(select place from ended))
        returning status, execution_id
    )
    select count(*) as ends, count(*) filter (where status = 'completed') as successes,
           (select max(due_at) from ended) as last_at,
           count(*) filter (where is_priced and (
               select (e.routing).unreported > 0 from executions e
               where (e.tenant_id, e.id) = (tenant, counted.execution_id)
           )) as unreported
    into news from counted;
    f.active := f.active - news.ends;
    f.succeeded := f.succeeded + news.successes;
    f.failed := f.failed + news.ends - news.successes;
    f.unreported := f.unreported + news.unreported;
    -- The deadline decides, and not when a round gets to it.
    f.ending := coalesce(f.ending, case
        when news.last_at > hold.expires_at then 'expired'
        when f.failed > f.tolerated then 'failed'
        when f.succeeded + f.failed = f.total then 'done'
        when clock_timestamp() >= hold.expires_at then 'expired'
    end);
    has_ended := f.ending is not null;
    -- A report follows its answer, so those of as many branches as run at once may be on their way.
    is_unpriced := is_priced and not (has_ended or is_paused) and f.unreported > f.max_active + 1;

    if has_ended or is_paused or is_unpriced then
        with taken_back as (
            update branches set status = 'pending', due_at = null
            where ctid = any (array(
                select ctid from branches
                where (tenant_id, parent_id, visit) = (tenant, run, at_visit) and due_at is not null
                  and status = 'starting'
                for update skip locked
            ))
            returning index
        )
        select f.active - count(*), least(f.next_index, min(index)) into f.active, f.next_index
        from taken_back;
    else
        with again as (
            update branches set due_at = now() + lease
            where ctid = any (array(
                select ctid from branches
                where (tenant_id, parent_id, visit) = (tenant, run, at_visit) and due_at <= now()
                  and status = 'starting'
                limit at_most for update skip locked
            ))
            returning index, execution_id, item
        )
        select array_agg((index, execution_id, item)::admitted_branch) into to_start from again;
        with next as (
            update branches set status = 'starting', due_at = now() + lease
            where ctid = any (array(
                select ctid from branches
                where (tenant_id, parent_id, visit) = (tenant, run, at_visit)
                  and index >= f.next_index and status = 'pending'
                order by index limit least(at_most, f.max_active - f.active)
            ))
            returning index, execution_id, item
        )
        select array_agg((index, execution_id, item)::admitted_branch order by index),
               f.active + count(*), coalesce(max(index) + 1, f.next_index)
        into admitted, f.active, f.next_index from next;
        to_start := to_start || admitted;
        plan := case when to_start is not null then f.plan end;
    end if;

    if has_ended or f.is_unsettled then
        to_settle := array(
            select (e.id, e.user_id)::running_branch from branches b, lateral (
                select id, user_id, (routing).parked from executions
                where (tenant_id, id) = (tenant, b.execution_id) offset 0
            ) e
            where (b.tenant_id, b.parent_id, b.visit) = (tenant, run, at_visit) and b.status = 'running'
              and (has_ended or case when is_paused then e.parked is null else e.parked = 'parent' end)
            limit at_most
        );
        -- One that was starting just now has been skipped above.
        f.is_unsettled := not has_ended and (cardinality(to_settle) > 0 or is_paused and exists (
            select from branches
            where (tenant_id, parent_id, visit) = (tenant, run, at_visit) and due_at is not null
              and status = 'starting'
        ));
    end if;
    is_to_join := has_ended and f.active = 0 and hold.is_open;

    update fan_outs set
        next_index = f.next_index, active = f.active, succeeded = f.succeeded, failed = f.failed,
        unreported = f.unreported, ending = f.ending, is_unsettled = f.is_unsettled,
        due_at = case
            when has_ended and (f.active > 0 or hold.is_open) or f.is_unsettled or is_unpriced
                or cardinality(admitted) = at_most
            then now() + lease
        end
    where (tenant_id, execution_id, visit) = (tenant, run, at_visit);
    return next;
end $$;

-- The fan-outs that have had something to do for a second. Until then, the engine that made the work
-- is on it.
create function find_due_fan_outs(at_most integer)
    returns table (tenant_id uuid, execution_id uuid, visit bigint)
    language sql stable security definer set search_path = pg_catalog, public, pg_temp
    set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
    select * from (
        select tenant_id, execution_id, visit from fan_outs where due_at <= now() - interval '1 second'
        union
        select tenant_id, parent_id, visit from branches where due_at <= now() - interval '1 second'
    ) due
    where (select suspended_at is null from tenants t where t.tenant_id = due.tenant_id)
    order by random() limit at_most
$$;
revoke all on function find_due_fan_outs from public;
grant execute on function find_due_fan_outs to clew_app;

-- As before, but a branch is made only from its row in `branches`, and leaves its parent's row alone.
create or replace function create_runs(tenants text, writes step_write[], places bigint[]) returns bigint[]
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

        if (extras.routing).branch.parent is not null then
            continue when not start_branch(w.tenant_id, (extras.routing).branch, w.execution_id);
        end if;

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
        continue when origins[n].parent_id is null or admitted[n] <> all (made)
            or (writes[admitted[n]].extras).routing.branch.parent is not null;
        update executions set has_children = true, row_version = row_version + 1
        where tenant_id = writes[admitted[n]].tenant_id and id = origins[n].parent_id
          and not has_children;
    end loop;
    return made;
end $$;

-- The branches below one root take every second round, so a run that arrives among them is claimed next.
-- While any wait, such a run is its own root: claiming it moves the pool's round on, and so a stream of
-- new runs does not keep the branches waiting either.
create or replace function make_offer(
    tenant uuid, run uuid, parent uuid, routing run_routing, excluded uuid[], runner text
) returns void
    language plpgsql
as $$
declare
    root uuid;
    roots_round bigint;
begin
    if parent is not null then
        with recursive line (id, parent_id) as (
            select run, parent
            union
            select e.id, e.parent_id
            from line join executions e on (e.tenant_id, e.id) = (tenant, line.parent_id)
        )
        select coalesce((select id from line where parent_id is null), parent) into root;
        select max(round) into roots_round from offers where tenant_id = tenant and root_id = root;
    elsif exists (select from offers where tenant_id = tenant and root_id is not null) then
        root := run;
    end if;
    insert into offers (
        tenant_id, execution_id, pool, priority, round, root_id, not_by, kept_for, kept_until
    ) values (
        tenant, run, routing.pool, routing.priority,
        case when (routing.branch).parent is null then 1 else 2 end + greatest(
            0, roots_round, (select round from pools where tenant_id = tenant and name = routing.pool)
        ),
        root, excluded, runner, case when runner is not null then now() + interval '3 seconds' end
    );
end $$;

-- As before, with the end of a branch, the parking of its parent, and that rule for new runs.
create or replace function apply_extras(tenants text, writes step_write[], places bigint[]) returns void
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
        if (extras.routing).branch.parent is not null and (w.position).attempt_id is null then
            perform end_branch(w);
        elsif (extras.routing).parked is not null or (w.entry).kind = 'unpark' then
            perform unsettle_fan_outs(w);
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
        insert into offers (tenant_id, execution_id, pool, priority, round, not_by, root_id)
        select s.tenant_id, s.execution_id, (s.extras).routing.pool, (s.extras).routing.priority,
               1 + coalesce((
                   select round from pools
                   where tenant_id = s.tenant_id and name = (s.extras).routing.pool
               ), 0),
               (s.extras).not_by,
               case when exists (
                   select from offers where tenant_id = s.tenant_id and root_id is not null offset 0
               ) then s.execution_id end
        from unnest(writes) with ordinality s
        where s.ordinality = any (offered);
    end if;
end $$;

-- It names two new kinds of history rows.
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
               'release', 'park', 'unpark', 'join', 'rerun'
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
