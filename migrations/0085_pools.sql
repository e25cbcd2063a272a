-- Pools of hosted agents: the steps that wait for one, and its runners' claims on runs.
--
-- A run has an offer or an open claim, never both. A claim turns the one into the other under the
-- offer's lock. Every other change is made by `settle_offer`, under the lock of the run's row, in a
-- commit that raises the run's row version.

create table pools (
    tenant_id      uuid not null references tenants,
    name           text not null,
    members        uuid[] not null,
    -- Null means every member.
    starters       uuid[],
    watchers       uuid[] not null,
    lease_seconds  integer not null,
    max_lapses     integer not null,
    max_active     integer,
    tokens_per_day bigint,
    -- Like all amounts of dollars, in millionths.
    usd_per_day    bigint,
    -- The latest round in which the child of a run was claimed.
    round          bigint not null default 0,
    primary key (tenant_id, name)
);
call isolate_by_tenant('pools');
call open_to_batches('pools');
create policy definer on pools for select to current_user using (true);
grant select, insert, update, delete on pools to clew_app;

-- The store's routing.rs says what each field means.
create type run_routing as (
    home text, priority smallint, pool text, lapses integer, unreported integer, parked text
);

-- Both are null for a run that has never had a pool or a spend limit.
alter table executions add routing run_routing, add not_by uuid[];

-- A step that waits for a runner.
create table offers (
    tenant_id    uuid not null,
    execution_id uuid not null,
    pool         text not null,
    priority     smallint not null,
    -- The runs below one root take a round each, so that others get their turns in between.
    round        bigint not null,
    root_id      uuid,
    not_by       uuid[],
    offered_at   timestamptz not null default now(),
    -- It is kept for the runner that last held the run, until then.
    kept_for     text,
    kept_until   timestamptz,
    primary key (tenant_id, execution_id)
);
-- The condition always holds, and is there for the same reason as that of `executions`.
create index on offers (tenant_id, pool, priority desc, round, execution_id) where pool is not null;
create index on offers (tenant_id, root_id, round) where root_id is not null;
-- Claims step over the dead rows at the head of a queue, however long the queue is.
alter table offers set (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000,
    vacuum_index_cleanup = on
);
call isolate_by_tenant('offers');
call open_to_batches('offers');
create policy definer on offers for select to current_user using (true);
grant select, insert, update, delete on offers to clew_app;

create table pool_claims (
    tenant_id    uuid not null,
    -- The start of its token's hash.
    id           uuid not null,
    execution_id uuid not null,
    pool         text not null,
    user_id      uuid not null,
    runner       text not null,
    node_id      text not null,
    lingers      boolean not null,
    answers      integer not null default 0,
    claimed_at   timestamptz not null,
    expires_at   timestamptz not null,
    -- From then on it answers nothing.
    ended_at     timestamptz,
    ending       text,
    -- Whether it keeps the run from other runners. One that lingers does so after it has ended.
    is_open      boolean not null default true,
    primary key (tenant_id, id),
    foreign key (tenant_id, execution_id) references executions on delete cascade
) with (fillfactor = 80);
create index on pool_claims (tenant_id, execution_id, claimed_at) where execution_id is not null;
create index on pool_claims (tenant_id, pool, expires_at) where is_open;
call isolate_by_tenant('pool_claims');
call open_to_batches('pool_claims');
create policy definer on pool_claims for select to current_user using (true);
grant select, insert, update (answers, expires_at, ended_at, ending, is_open) on pool_claims
    to clew_app;

create table claim_outputs (
    tenant_id uuid not null,
    claim_id  uuid not null,
    -- How many bytes the agent had printed before it.
    position  bigint not null,
    text      bytea not null,
    primary key (tenant_id, claim_id, position),
    foreign key (tenant_id, claim_id) references pool_claims on delete cascade
);
call isolate_by_tenant('claim_outputs');
grant select, insert, delete on claim_outputs to clew_app;

-- Those that have lately asked for work.
create table pool_runners (
    tenant_id uuid not null,
    pool      text not null,
    runner    text not null,
    seen_at   timestamptz not null default now(),
    primary key (tenant_id, pool, runner),
    foreign key (tenant_id, pool) references pools on delete cascade
);
call isolate_by_tenant('pool_runners');
create policy definer on pool_runners for select to current_user using (true);
grant select, insert, update, delete on pool_runners to clew_app;

create type spend_limit as (tokens bigint, usd bigint, duration integer);

create table run_spends (
    tenant_id     uuid not null,
    execution_id  uuid not null,
    spend_limit   spend_limit,
    -- When its time is up, until that has been acted on.
    due_at        timestamptz,
    calls         bigint not null default 0,
    input_tokens  bigint not null default 0,
    output_tokens bigint not null default 0,
    usd           bigint not null default 0,
    -- Null until the first report.
    is_priced     boolean,
    primary key (tenant_id, execution_id),
    foreign key (tenant_id, execution_id) references executions on delete cascade
);
create index on run_spends (due_at) where due_at is not null;
call isolate_by_tenant('run_spends');
create policy definer on run_spends for select to current_user using (true);
grant select, insert, update on run_spends to clew_app;

-- The reports that came with an `Idempotency-Key`.
create table usage_keys (
    tenant_id    uuid not null,
    execution_id uuid not null,
    key          uuid not null,
    primary key (tenant_id, execution_id, key),
    foreign key (tenant_id, execution_id) references executions on delete cascade
);
call isolate_by_tenant('usage_keys');
grant select, insert on usage_keys to clew_app;

-- It outlives the runs and the workflows that it counts.
create table daily_spends (
    tenant_id     uuid not null references tenants,
    day           date not null,
    -- Empty for work outside any pool.
    pool          text not null,
    workflow_id   uuid not null,
    owner_id      uuid not null,
    -- Whose agent reported it.
    user_id       uuid not null,
    model         text not null,
    calls         bigint not null,
    input_tokens  bigint not null,
    output_tokens bigint not null,
    usd           bigint not null,
    is_priced     boolean not null,
    primary key (tenant_id, day, pool, workflow_id, owner_id, user_id, model)
);
call isolate_by_tenant('daily_spends');
grant select, insert, update on daily_spends to clew_app;

create function is_at_daily_limit(p pools) returns boolean
    language plpgsql stable
as $$
begin
    if p.tokens_per_day is null and p.usd_per_day is null then
        return false;
    end if;
    return (
        select sum(input_tokens + output_tokens) >= p.tokens_per_day or sum(usd) >= p.usd_per_day
        from daily_spends
        where tenant_id = p.tenant_id and day = (now() at time zone 'UTC')::date and pool = p.name
    ) is true;
end $$;

-- The fence. It takes no lock: whatever ends a claim also raises its run's row version.
create function claim_stands(tenant uuid, claim uuid) returns boolean
    language plpgsql
as $$
begin
    return exists (
        select from pool_claims
        where tenant_id = tenant and id = claim and ending is null and expires_at > clock_timestamp()
    );
end $$;

-- One waiting call for a claim.
create type claim_wish as (
    id uuid, runner text, lingers boolean, credential_id uuid, address text,
    -- Whether an earlier call may have made this claim.
    may_exist boolean
);

-- Gives the member's waiting calls the first offers that they may take, and returns their claims. A
-- row with no id says that there is no such pool, or that they are not in it.
create function claim_offers(tenant uuid, pool_name text, member uuid, wishes claim_wish[])
    returns table (
        id uuid, execution_id uuid, owner_id uuid, claimed_at timestamptz, expires_at timestamptz,
        lease_seconds integer, is_standing boolean, node_id text, attempt_id uuid, outcome text,
        errors bytea, receipt bytea
    )
    language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
    set enable_bitmapscan = off set enable_sort = off set jit = off
as $$
#variable_conflict use_column
declare
    setting constant text := set_config('clew.tenant', tenant::text, true);
    p pools;
    made uuid[];
    free text[];
    room bigint := cardinality(wishes);
    offer record;
    place integer;
    places integer[] := '{}';
    runs uuid[] := '{}';
    last_round bigint := 0;
begin
    select * into p from pools
    where tenant_id = tenant and name = pool_name and member = any (members);
    if not found then
        return next;
        return;
    end if;

    select array_agg(made_id) filter (where made_id is not null),
           array_agg(case when made_id is null then runner end)
    into made, free
    from (
        select runner, case when may_exist then
            (select c.id from pool_claims c where c.tenant_id = tenant and c.id = w.id)
        end as made_id
        from unnest(wishes) w offset 0
    ) sought;
    room := room - coalesce(cardinality(made), 0);

    if p.max_active is not null then
        perform from pools where tenant_id = tenant and name = pool_name for no key update;
        select least(room, p.max_active - count(*)) into room
        from pool_claims where tenant_id = tenant and pool = pool_name and is_open;
    end if;

    if room > 0 and not is_at_daily_limit(p) then
        for offer in
            with first as (
                select execution_id, case when root_id is not null then round end as round,
                       case when kept_until > now() then kept_for end as kept_for
                from offers
                where tenant_id = tenant and pool = pool_name and (member = any (not_by)) is not true
                  and (kept_until > now() and array_position(free, kept_for) is null) is not true
                order by priority desc, offers.round, execution_id
                limit room for update skip locked
            )
            -- Those that are kept for a runner choose first.
            select * from first where kept_for is not null
            union all select * from first where kept_for is null
        loop
            place := array_position(free, coalesce(offer.kept_for, (array_remove(free, null))[1]));
            continue when place is null or free[place] is null;
            free[place] := null;
            places := places || place;
            runs := runs || offer.execution_id;
            last_round := greatest(last_round, offer.round);
        end loop;
    end if;

    if cardinality(runs) > 0 then
        with claimed as (
            insert into pool_claims (
                tenant_id, id, execution_id, pool, user_id, runner, node_id, lingers, claimed_at,
                expires_at
            )
            select tenant, (wishes[taken.place]).id, run, pool_name, member,
                   (wishes[taken.place]).runner,
                   (select e.node_id from executions e where e.tenant_id = tenant and e.id = run),
                   (wishes[taken.place]).lingers, clock_timestamp(),
                   clock_timestamp() + make_interval(secs => p.lease_seconds)
            from unnest(places, runs) as taken (place, run)
            -- The same call may be waiting at another gateway.
            on conflict do nothing
            returning id, execution_id, runner
        ), withdrawn as (
            delete from offers
            where tenant_id = tenant and execution_id = any (array(select execution_id from claimed))
        ), renewed as (
            -- A step's files are served for five minutes, and it may have waited longer.
            update bundles set expires_at = now() + interval '5 minutes'
            where tenant_id = tenant and execution_id = any (runs)
        ), recorded as (
            insert into audit_events (
                tenant_id, id, kind, user_id, credential_id, address, subject_id, detail, written_in
            )
            select tenant, claimed.id, 'pool:claim', member, w.credential_id, w.address::inet,
                   execution_id,
                   json_build_object('pool', pool_name, 'claim', claimed.id, 'runner', w.runner),
                   (select audit_position(pg_current_xact_id()))
            from claimed, unnest(places) as taken (place), unnest(array[wishes[taken.place]]) w
            where w.id = claimed.id
        )
        select made || array_agg(id) into made from claimed;

        if last_round > p.round then
            update pools set round = greatest(round, last_round)
            where tenant_id = tenant and name = pool_name;
        end if;
    end if;

    if made is not null then
        -- The receipt of a run's first step is all that there is to show, unless it has sections.
        return query
        select c.id, c.execution_id, e.user_id, c.claimed_at, c.expires_at, p.lease_seconds,
               c.ending is null and c.expires_at > now(), e.node_id, e.attempt_id, h.outcome,
               h.errors, h.receipt
        from unnest(made) as wanted
        cross join lateral (
            select * from pool_claims where tenant_id = tenant and id = wanted offset 0
        ) c
        cross join lateral (
            select * from executions where tenant_id = tenant and id = c.execution_id offset 0
        ) e
        left join lateral (
            select * from history
            where tenant_id = tenant and execution_id = c.execution_id and sequence = 1
              and e.row_version = 1 and provenance is null
              and not exists (
                  select from withdrawn_versions gone
                  where gone.tenant_id = tenant and gone.version_id = e.version_id offset 0
              )
            limit 1
        ) h on true;
    end if;
end $$;

create function make_offer(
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
    end if;
    insert into offers (
        tenant_id, execution_id, pool, priority, round, root_id, not_by, kept_for, kept_until
    ) values (
        tenant, run, routing.pool, routing.priority,
        1 + greatest(
            0, roots_round, (select round from pools where tenant_id = tenant and name = routing.pool)
        ),
        root, excluded, runner, case when runner is not null then now() + interval '3 seconds' end
    );
end $$;

-- Brings a run's claim and its offer into line with a write to the run that has just been made. The
-- writer may know `how` the claim ends, and `answered_by` is the credential of an accepted answer.
create function settle_offer(tenant uuid, run uuid, how text, answered_by uuid) returns void
    language plpgsql
as $$
declare
    e record;
    offer offers;
    latest pool_claims;
    is_for_agent boolean;
    ends text;
begin
    -- Locked first, so that a claim which is being made now is seen below.
    select * into offer from offers where tenant_id = tenant and execution_id = run for update;
    select * into latest from pool_claims where tenant_id = tenant and execution_id = run
    order by claimed_at desc limit 1;
    select status, routing, not_by, parent_id into e from runs where tenant_id = tenant and id = run;
    is_for_agent := e.status = 'waiting-agent' and (e.routing).pool is not null;

    if latest.is_open then
        if latest.ending is null then
            ends := coalesce(how, case
                when e.status = 'stopped' then 'stopped'
                when (e.routing).parked is not null then 'parked'
                when not is_for_agent then 'waiting'
            end);
        end if;
        if num_nonnulls(ends, how) > 0 or latest.id = answered_by then
            update pool_claims set
                answers = answers + (id is not distinct from answered_by)::integer,
                ending = coalesce(ending, ends),
                ended_at = coalesce(ended_at, case when ends is not null then clock_timestamp() end),
                is_open = case
                    when how in ('released', 'lapsed') then false
                    when ends is null then true
                    else lingers and ends in ('completed', 'waiting', 'passed')
                end
            where tenant_id = tenant and id = latest.id
            returning * into latest;
        end if;
    end if;

    if offer.pool is not null then
        if is_for_agent and offer.pool = (e.routing).pool
            and offer.not_by is not distinct from e.not_by
        then
            return;
        end if;
        delete from offers where tenant_id = tenant and execution_id = run;
    end if;
    if is_for_agent and latest.is_open is not true then
        perform make_offer(tenant, run, e.parent_id, e.routing, e.not_by, case
            when latest.ending in ('waiting', 'passed') and how is distinct from 'lapsed'
                and latest.pool = (e.routing).pool and (latest.user_id = any (e.not_by)) is not true
            then latest.runner
        end);
    end if;
end $$;

-- The claims whose leases have run out, and the runs whose time is up.
create function find_overdue_runs(at_most integer)
    returns table (tenant_id uuid, execution_id uuid, claim_id uuid)
    language sql stable security definer set search_path = pg_catalog, public, pg_temp
    set enable_seqscan = off set jit = off
as $$
    select tenant_id, execution_id, claim_id from (
        select tenant_id, execution_id, id as claim_id from pool_claims
        where is_open and expires_at <= now()
        union all
        select tenant_id, execution_id, null from run_spends where due_at <= now()
    ) due
    where (select suspended_at is null from tenants t where t.tenant_id = due.tenant_id)
    -- So that engines share the work, and none that keeps failing stays in front.
    order by random() limit at_most
$$;

create function pool_load(tenant uuid, pool_name text)
    returns table (waiting bigint, oldest_waiting_seconds bigint, active bigint, runners bigint)
    language sql stable
as $$
    select count(*), coalesce(greatest(extract(epoch from now() - min(offered_at)), 0), 0)::bigint,
           (select count(*) from pool_claims
            where tenant_id = tenant and pool = pool_name and is_open),
           (select count(*) from (
                select runner from pool_runners
                where tenant_id = tenant and pool = pool_name and seen_at > now() - interval '1 minute'
                union
                select runner from pool_claims
                where tenant_id = tenant and pool = pool_name and is_open and expires_at > now()
            ) live)
    from offers where tenant_id = tenant and pool = pool_name
$$;

create function measure_pools()
    returns table (
        tenant text, pool text, waiting bigint, oldest_waiting_seconds bigint, active bigint,
        runners bigint
    )
    language sql stable security definer set search_path = pg_catalog, public, pg_temp
as $$
    select t.slug, p.name, l.*
    from pools p join tenants t using (tenant_id), pool_load(p.tenant_id, p.name) l
    where t.suspended_at is null
$$;

revoke all on function find_overdue_runs, measure_pools from public;
grant execute on function find_overdue_runs, measure_pools to clew_app;
