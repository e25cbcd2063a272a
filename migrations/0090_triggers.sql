-- Triggers, and a line for each of their due times and events.
--
-- A firing is open while it has `work`. Of a trigger's open firings with one key, only the first is
-- acted on. Whoever adds or settles a firing holds the lock of its trigger's row.

create table triggers (
    tenant_id     uuid not null references tenants,
    id            uuid not null,
    name          text not null,
    -- Raised by each save, so that a gateway finds out that its copy is old.
    revision      integer not null default 1,
    -- As JSON, without the secret.
    settings      bytea not null,
    -- What `workflowId` and `runAs` meant when it was saved.
    workflow      text,
    run_as        uuid,
    is_paused     boolean not null,
    -- A schedule's earliest time that has no firing.
    due_at        timestamptz,
    secret_name   text not null generated always as ('trigger/' || id::text) stored,
    overlap_until timestamptz,
    per_minute    integer not null default 1,
    -- When those of its firings that have had a turn would all be done, at that pace.
    paced_until   timestamptz not null default '-infinity',
    open_firings  integer not null default 0,
    failures      integer not null default 0,
    told_at       timestamptz,
    refused_at    timestamptz,
    refusal       text,
    primary key (tenant_id, id),
    unique (tenant_id, name)
) with (fillfactor = 80);
create index on triggers (tenant_id, due_at) where due_at is not null;
-- The same rows, spelled so that a search within one tenant cannot take this index.
create index on triggers (due_at) where due_at is not null and not is_paused;
call isolate_by_tenant('triggers');
create policy definer on triggers for select to current_user using (true);
grant select, insert, update, delete on triggers to clew_app;

-- It outlives its trigger, so that a run can say what started it.
create table firings (
    tenant_id    uuid not null references tenants,
    id           uuid not null,
    trigger_id   uuid not null,
    trigger_name text not null,
    -- A digest that is the same however often the event is delivered.
    identity     bytea not null,
    at           timestamptz not null,
    event        bytea,
    delivery_id  text,
    -- Null until somebody has looked at it.
    outcome      text,
    reason       bytea,
    execution_id uuid,
    -- Whether it stays when its run has gone, so that its event can never start another.
    is_kept      boolean not null default false,

    work         bytea,
    run_as       uuid,
    -- 'signal', or the concurrency policy of a start.
    deed         text,
    -- A digest of its concurrency key.
    key          bytea,
    -- A lease moves this to its end, so a firing that is dropped comes due by itself.
    due_at       timestamptz,
    is_behind    boolean not null default false,
    fence        integer not null default 0,
    -- Whether the rate limit has given it a turn, which may be yet to come.
    has_turn     boolean not null default false,
    -- The runs that a signal is for. They are chosen once, so that a repeat goes to the same.
    target_ids   uuid[],
    primary key (tenant_id, id),
    foreign key (tenant_id, execution_id) references executions on delete set null (execution_id),
    check ((work is null) = (due_at is null))
) with (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000);
-- A condition that always holds keeps a plan that was made for an empty table off that index.
create unique index on firings (tenant_id, trigger_id, identity) where identity is not null;
create index on firings (tenant_id, trigger_id, id) where trigger_id is not null;
create index on firings (tenant_id, execution_id) where execution_id is not null;
create index on firings (tenant_id, key, trigger_id, due_at) where due_at is not null and key is not null;
create index on firings (tenant_id, due_at) where due_at is not null and not is_behind;
create index on firings (due_at) where work is not null and not is_behind;
create index on firings (at) where work is null and execution_id is null and not is_kept;
call isolate_by_tenant('firings');
create policy definer on firings to current_user using (true);
grant select, insert, update, delete on firings to clew_app;

-- The last run that each trigger has started under each key.
create table concurrency_keys (
    tenant_id    uuid not null,
    key          bytea not null,
    trigger_id   uuid not null,
    execution_id uuid not null,
    primary key (tenant_id, key, trigger_id),
    foreign key (tenant_id, execution_id) references executions on delete cascade
);
create index on concurrency_keys (tenant_id, execution_id) where execution_id is not null;
call isolate_by_tenant('concurrency_keys');
grant select, insert, update on concurrency_keys to clew_app;

-- The live runs that have a key, newest first: this trigger's, or else any trigger's.
create function key_holders(tenant uuid, sought bytea, of_trigger uuid) returns uuid[]
    language plpgsql
as $$
begin
    return array(
        select execution_id from (
            select * from concurrency_keys where tenant_id = tenant and key = sought offset 0
        ) k
        where (trigger_id = of_trigger) is not false and (
            select completed_at is null from executions where tenant_id = tenant and id = k.execution_id
        )
        order by execution_id desc
    );
end $$;

-- Counts a failure, and tells the administrators unless they have heard of one within a day.
create function note_trigger_failure(tenant uuid, failed uuid, reason bytea) returns void
    language plpgsql
as $$
declare
    t triggers;
begin
    update triggers set failures = failures + 1 where tenant_id = tenant and id = failed
    returning * into t;
    if not found or t.told_at > now() - interval '1 day' then
        return;
    end if;
    update triggers set told_at = now() where tenant_id = tenant and id = failed;
    insert into audit_events (tenant_id, id, kind, subject_id, outcome, detail)
    values (
        tenant, gen_random_uuid(), 'trigger:fail', failed, 'ok', json_build_object('trigger', t.name)
    );
    -- The job has the trigger's id and name in place of a run's and a node's.
    insert into jobs (tenant_id, kind, receiver_id, execution_id, sequence, node_id, gate_label)
    select tenant, 'trigger.failing', m.user_id, failed, 0, t.name, reason
    from members m join people p on p.id = m.user_id
    where m.tenant_id = tenant and m.status = 'active' and m.role in ('owner', 'admin')
      and p.email is not null;
end $$;

-- The store's firings.rs says what each field means.
create type new_firing as (
    id uuid, trigger_id uuid, identity bytea, at timestamptz, event bytea, delivery_id text,
    outcome text, reason bytea, work bytea, deed text, key bytea
);

-- Returns the id of each, which for a repeated event is that of its first delivery.
create function add_firings(tenant uuid, news new_firing[]) returns setof uuid
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
as $$
declare
    f new_firing;
    t triggers;
    earlier record;
    line record;
begin
    foreach f in array news loop
        select id, outcome, fence into earlier from firings
        where tenant_id = tenant and trigger_id = f.trigger_id and identity = f.identity;
        f.id := coalesce(earlier.id, f.id);
        return next f.id;
        if earlier.id is not null then
            -- An event that has failed may be sent again, once the cause is gone.
            continue when earlier.outcome is distinct from 'failed';
            delete from firings where tenant_id = tenant and id = f.id;
        end if;

        select * into t from triggers where tenant_id = tenant and id = f.trigger_id;
        select count(*) as length, count(outcome) > 0 as waits into line from firings
        where tenant_id = tenant and key = f.key and trigger_id = t.id and due_at is not null;
        if f.work is not null and (line.length >= 1000 or t.open_firings >= 10000) then
            f.work := null;
            f.outcome := 'failed';
            f.reason := 'The trigger is at its limit of firings that wait: 1,000 with one key, and '
                '10,000 in all. Let their runs end, or raise `maxPerMinute`.';
        elsif f.work is not null then
            update triggers set open_firings = open_firings + 1 where tenant_id = tenant and id = t.id;
            if line.waits then
                f.outcome := 'queued';
                f.reason := 'An earlier firing with the same key waits too.';
            end if;
        end if;

        insert into firings (
            tenant_id, id, trigger_id, trigger_name, identity, at, event, delivery_id, outcome,
            reason, work, run_as, deed, key, due_at, is_behind, fence
        ) values (
            tenant, f.id, t.id, t.name, f.identity, f.at, f.event, f.delivery_id, f.outcome,
            f.reason, f.work, t.run_as, f.deed, f.key,
            case when f.work is not null then clock_timestamp() end, line.length > 0,
            coalesce(earlier.fence, 0)
        );
        if f.outcome = 'failed' then
            perform note_trigger_failure(tenant, t.id, f.reason);
        end if;
    end loop;
end $$;

-- Whether the rate limit lets a firing reach a run now. If not, it is put off until its turn.
create function take_turn(f firings) returns boolean
    language plpgsql
as $$
declare
    t triggers;
    turn timestamptz;
begin
    -- The caller has the firing's lock, so it must not wait for this one.
    select * into t from triggers where tenant_id = f.tenant_id and id = f.trigger_id
    for no key update skip locked;
    if not found then
        update firings set due_at = clock_timestamp() + interval '20 ms'
        where tenant_id = f.tenant_id and id = f.id;
        return false;
    end if;
    update triggers set paced_until = greatest(paced_until, now()) + interval '1 minute' / per_minute
    where tenant_id = f.tenant_id and id = t.id
    returning paced_until - interval '1 minute' into turn;
    if turn <= clock_timestamp() then
        return true;
    end if;
    update firings set
        due_at = turn, has_turn = true, outcome = 'queued',
        reason = convert_to(format('It waits, under the limit of %s a minute.', t.per_minute), 'UTF8')
    where tenant_id = f.tenant_id and id = f.id;
    return false;
end $$;

-- Leases the tenant's firings that are due, or else only the `chosen` one, with how things stand.
create function lease_firings(
    tenant uuid, lease_seconds float8, at_most integer, chosen uuid, has_rate_limits boolean
) returns table (
    id uuid, trigger_id uuid, trigger_name text, fence integer, work bytea, run_as uuid,
    may_act boolean, is_paused boolean, own_run uuid, holders uuid[], is_starting boolean
)
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
    set enable_bitmapscan = off set jit = off
as $$
declare
    -- Later than now(), since this transaction may have added some.
    moment constant timestamptz := clock_timestamp();
    due uuid[];
    f firings;
begin
    if chosen is null then
        due := array(
            select x.id from firings x
            where x.tenant_id = tenant and x.due_at <= moment and not x.is_behind
            order by x.due_at limit at_most for update skip locked
        );
    else
        due := array(
            select it.id from (
                select * from firings x where x.tenant_id = tenant and x.id = chosen
                for update skip locked
            ) it
            where it.due_at <= moment and not it.is_behind
        );
    end if;

    foreach id in array due loop
        select * into f from firings x where x.tenant_id = tenant and x.id = lease_firings.id;
        -- Read before the holders, since a start that settles meanwhile becomes one.
        is_starting := f.deed = 'signal' and exists (
            select from firings x
            where x.tenant_id = tenant and x.key = f.key and x.due_at is not null and x.deed <> 'signal'
        );
        holders := coalesce(
            f.target_ids, key_holders(tenant, f.key, case when f.deed <> 'signal' then f.trigger_id end));
        select t.is_paused into is_paused from triggers t where t.tenant_id = tenant and t.id = f.trigger_id;

        -- Only what reaches a run counts against the rate limit.
        if has_rate_limits and not f.has_turn and not is_paused
            and (f.deed = 'replace' or (f.deed = 'signal') = (holders <> '{}'))
        then
            continue when not take_turn(f);
            f.has_turn := true;
        end if;
        update firings x set
            due_at = clock_timestamp() + make_interval(secs => lease_seconds), fence = f.fence + 1,
            has_turn = f.has_turn, target_ids = case when f.deed = 'signal' then nullif(holders, '{}') end
        where x.tenant_id = tenant and x.id = f.id;

        select f.trigger_id, f.trigger_name, f.fence + 1, f.work, f.run_as,
               f.run_as is null or exists (
                   select from members m where m.tenant_id = tenant and m.user_id = f.run_as
                     and m.status = 'active' and m.role <> 'auditor'
               ),
               (select e.id from executions e where e.tenant_id = tenant and e.start_attempt_id = f.id)
        into trigger_id, trigger_name, fence, work, run_as, may_act, own_run;
        return next;
    end loop;
end $$;

create type firing_result as (
    id uuid, trigger_id uuid, fence integer, outcome text, reason bytea, execution_id uuid
);

-- A result whose lease was lost is ignored, unless it has reached a run. So this is safe to repeat.
create function settle_firings(tenant uuid, results firing_result[]) returns void
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
as $$
declare
    r firing_result;
    f firings;
    has_trigger boolean;
begin
    for r in select * from unnest(results) order by trigger_id loop
        perform from triggers where tenant_id = tenant and id = r.trigger_id for no key update;
        has_trigger := found;
        select * into f from firings where tenant_id = tenant and id = r.id for no key update;
        continue when not found or f.execution_id is not null
            or (r.execution_id is null and (f.fence <> r.fence or f.work is null));

        if r.outcome = 'queued' then
            -- The longer it has waited, the less often it is looked at.
            update firings set
                outcome = r.outcome, reason = r.reason, fence = fence + 1,
                due_at = now() + least(greatest((now() - at) / 20, '0.25 s'), '10 s')
            where tenant_id = tenant and id = f.id;
            continue;
        end if;

        update firings set
            outcome = r.outcome, reason = r.reason, execution_id = r.execution_id, work = null,
            due_at = null, is_kept = has_trigger and event is not null and r.execution_id is not null
        where tenant_id = tenant and id = f.id;
        update triggers set
            open_firings = open_firings - (f.work is not null)::integer,
            failures = case when r.execution_id is null then failures else 0 end
        where tenant_id = tenant and id = f.trigger_id;
        if r.outcome = 'failed' then
            perform note_trigger_failure(tenant, f.trigger_id, r.reason);
        end if;

        continue when f.key is null;
        if r.outcome = 'started' then
            insert into concurrency_keys values (tenant, f.key, f.trigger_id, r.execution_id)
            on conflict (tenant_id, key, trigger_id) do update set execution_id = r.execution_id;
        end if;
        if f.work is not null and not f.is_behind then
            update firings set is_behind = false where tenant_id = tenant and id = (
                select id from firings
                where tenant_id = tenant and key = f.key and trigger_id = f.trigger_id
                  and due_at is not null
                order by due_at limit 1
            );
        end if;
    end loop;
end $$;

-- Usually little is due, and that is read. A long backlog is not: the search then hops from one tenant
-- to the next.
create function find_tenants_to_fire() returns setof uuid
    language plpgsql stable security definer set search_path = pg_catalog, public, pg_temp
    set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
    set jit = off
as $$
declare
    due uuid[] := array(
        (select tenant_id from triggers where due_at <= now() and not is_paused order by due_at limit 100)
        union all
        (select tenant_id from firings where work is not null and not is_behind and due_at <= now()
         order by due_at limit 100)
    );
begin
    if cardinality(due) >= 100 then
        due := array(
            select t.tenant_id from tenants t
            where (select min(due_at) from triggers where tenant_id = t.tenant_id) <= now()
               or (select min(due_at) from firings where tenant_id = t.tenant_id and not is_behind) <= now()
        );
    end if;
    return query select tenant_id from tenants where tenant_id = any (due) and suspended_at is null;
end $$;

-- Returns how many it deleted.
create function delete_old_firings(at_most integer) returns bigint
    language sql security definer set search_path = pg_catalog, public, pg_temp
as $$
    with deleted as (
        delete from firings where ctid = any (array(
            select ctid from firings
            where work is null and execution_id is null and not is_kept
              and at < now() - interval '30 days'
            limit at_most for update skip locked
        ))
        returning id
    )
    select count(*) from deleted
$$;

revoke all on function find_tenants_to_fire, delete_old_firings from public;
grant execute on function find_tenants_to_fire, delete_old_firings to clew_app;
