-- What a run is for, and why it needs somebody.

alter table annotations
    -- The first line of the task that it was started with.
    add task bytea,
    add folded_task bytea,
    add forked_from uuid,
    -- The attempt at which it stood in a subgraph whose version was withdrawn.
    add withdrawn_attempt_id uuid,
    -- The last attempt that it was given on a node that had failed.
    add failed_attempt_id uuid,
    -- The next two hold while this is the run's own `wait_began`.
    add wait_began bigint,
    add wait_label bytea,
    add is_parked boolean;
-- Most runs have a row for their task, and few have any of these.
create index on annotations (tenant_id, forked_from) where forked_from is not null;
create index on annotations (tenant_id, execution_id)
    where question is not null or is_parked
       or withdrawn_attempt_id is not null or failed_attempt_id is not null;

-- The policies would hide the rows from their tables' owner too.
alter table annotations no force row level security;
alter table executions no force row level security;
alter table history no force row level security;
insert into annotations (tenant_id, execution_id, failed_attempt_id)
select tenant_id, id, attempt_id from executions e
where completed_at is null and error_count > 0 and (
    select outcome = 'failed' from history
    where tenant_id = e.tenant_id and execution_id = e.id and receipt is not null
    order by sequence desc limit 1
)
on conflict (tenant_id, execution_id) do update set failed_attempt_id = excluded.failed_attempt_id;
alter table annotations force row level security;
alter table executions force row level security;
alter table history force row level security;

alter type gate_notice add attribute is_parked boolean;
alter type run_extras add attribute task bytea, add attribute folded_task bytea;

create function annotate_run(w step_write) returns void
    language plpgsql
as $$
declare
    extras constant run_extras := w.extras;
begin
    insert into annotations as a (
        tenant_id, execution_id, task, folded_task, wait_began, wait_label, is_parked,
        failed_attempt_id
    ) values (
        w.tenant_id, w.execution_id, extras.task, extras.folded_task, w.read_version + 1,
        (extras.gate).label, (extras.gate).is_parked,
        case when (w.entry).outcome = 'failed' then (w.position).attempt_id end
    )
    on conflict (tenant_id, execution_id) do update set
        task = coalesce(excluded.task, a.task),
        folded_task = coalesce(excluded.folded_task, a.folded_task),
        wait_began = excluded.wait_began, wait_label = excluded.wait_label,
        is_parked = excluded.is_parked,
        failed_attempt_id = coalesce(excluded.failed_attempt_id, a.failed_attempt_id);
end $$;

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
        if extras.task is not null or (extras.gate).label is not null or (w.entry).outcome = 'failed'
        then
            perform annotate_run(w);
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

-- What it takes to pass a gate, where SQL can see it.
alter table holds add quorum integer, add endpoint text, add issuer text;
-- The policy would hide the holds from their table's owner too.
alter table holds no force row level security;
-- By patterns, since `jsonb` refuses a subject that has a NUL.
update holds set
    quorum = substring(encode(awaited, 'escape') from '^\{"kind":"approval".*"quorum":(\d+)')::integer,
    endpoint = substring(encode(awaited, 'escape') from '^\{"kind":"check","endpoint":"([^"]*)"'),
    issuer = substring(encode(awaited, 'escape') from '^\{"kind":"attestation","issuer":"([^"]*)"')
where result is null;
alter table holds force row level security;

create function is_unmet(hold holds) returns boolean
    language sql stable
as $$
    select case
        when hold.quorum is not null then (select count(*) from approvers_of(hold)) < hold.quorum
        when hold.endpoint is not null then not exists (
            select from evidence_endpoints where (tenant_id, name) = (hold.tenant_id, hold.endpoint)
        )
        when hold.issuer is not null then not exists (
            select from trusted_issuers where (tenant_id, name) = (hold.tenant_id, hold.issuer)
        )
        else false
    end
$$;

-- Apart from `runs`, so that only its own readers pay for planning it.
create view runs_with_concerns with (security_invoker = true) as
select e.*, case
    -- A parked run speaks for its branches.
    when e.completed_at is not null or (e.routing).parked = 'parent' then null
    when exists (
        select from withdrawn_versions where tenant_id = e.tenant_id and version_id = e.version_id
    ) or exists (
        select from annotations
        where tenant_id = e.tenant_id and execution_id = e.id and withdrawn_attempt_id is not null
          and withdrawn_attempt_id = e.attempt_id
    ) or (e.routing).parked = 'withdrawn' then 'withdrawn'
    when exists (
        select from claims
        where tenant_id = e.tenant_id and execution_id = e.id and state = 'outcome_unknown'
    ) then 'interrupted'
    when (e.routing).parked is not null or e.wait_began is not null and exists (
        select from annotations
        where tenant_id = e.tenant_id and execution_id = e.id and wait_began = e.wait_began
          and is_parked
    ) then 'parked'
    when exists (
        select from annotations
        where tenant_id = e.tenant_id and execution_id = e.id and failed_attempt_id is not null
          and failed_attempt_id = e.attempt_id
    ) then 'failed'
    when exists (
        select from holds h
        where tenant_id = e.tenant_id and execution_id = e.id and result is null and is_unmet(h)
    ) or exists (
        -- Its PIN is void.
        select from locks
        where tenant_id = e.tenant_id and execution_id = e.id and unlocked_at is null
          and wrong_guesses >= 5
    ) then 'unmet'
    when e.status <> 'waiting-agent' then
        case when e.updated_at < now() - interval '1 day' then 'unanswered' end
    when exists (
        select from holds where tenant_id = e.tenant_id and execution_id = e.id and result is null
    ) then case
        -- Any other wait has a deadline, or branches that speak for themselves.
        when e.updated_at < now() - interval '1 day' and exists (
            select from holds
            where tenant_id = e.tenant_id and execution_id = e.id and result is null
              and due_at is null and substring(awaited for 16) = '{"kind":"signal"'
        ) then 'idle'
    end
    when (e.routing).pool is null and exists (
        select from members
        where tenant_id = e.tenant_id and user_id = e.user_id and status <> 'active'
    ) then 'orphaned'
    when (e.routing).pool is not null and exists (
        select from pool_claims where tenant_id = e.tenant_id and execution_id = e.id and is_open
    ) then null
    when (e.routing).pool is not null and not (
        exists (
            select from pool_runners
            where tenant_id = e.tenant_id and pool = (e.routing).pool
              and seen_at > now() - interval '1 minute'
        ) or exists (
            select from pool_claims
            where tenant_id = e.tenant_id and pool = (e.routing).pool and is_open
        )
    ) or coalesce(cardinality(e.not_by), 0) > 0 and not exists (
        select from pools p join members m using (tenant_id)
        where (p.tenant_id, p.name) = (e.tenant_id, (e.routing).pool) and m.status = 'active'
          and m.user_id = any (p.members) and m.user_id <> all (e.not_by)
    ) then 'no-runner'
    when e.updated_at < now() - interval '1 hour' then 'idle'
end as concern
from runs e;
grant select on runs_with_concerns to clew_app;

-- The live runs that may wait for a person or have a concern. It is quick to rule the others out.
create function unusual_runs(tenant uuid) returns uuid[]
    language sql stable
as $$
    select array(
        select id from executions
        where tenant_id = tenant and completed_at is null and (
            wait_began is not null or updated_at < now() - interval '1 hour'
            or (routing).parked is not null or cardinality(not_by) > 0
            or (routing).pool is not null and (routing).pool not in (
                select pool from pool_runners
                where tenant_id = tenant and seen_at > now() - interval '1 minute'
                union
                select pool from pool_claims where tenant_id = tenant and is_open
            )
            or version_id in (select version_id from withdrawn_versions where tenant_id = tenant)
            or user_id in (select user_id from members where tenant_id = tenant and status <> 'active')
            or id in (
                select execution_id from annotations
                where tenant_id = tenant and (question is not null or is_parked
                   or withdrawn_attempt_id is not null or failed_attempt_id is not null)
                union all
                select execution_id from claims where tenant_id = tenant
                union all
                select execution_id from locks where tenant_id = tenant and unlocked_at is null
                union all
                select execution_id from holds
                where tenant_id = tenant and result is null and coalesce(endpoint, issuer) is not null
            )
        )
    )
$$;

-- A request stays once it is answered, so that whoever made it can see how.
alter table confirmations
    add answered_by uuid,
    add is_confirmed boolean,
    -- JSON: what became of each run.
    add outcome bytea;
grant update (answered_by, is_confirmed, outcome, expires_at) on confirmations to clew_app;

-- The version that a history row with this input has taken its run off, if it has.
create function version_left(input bytea) returns uuid
    language sql immutable
as $$
    select case when substring(input for 18) = '{"fromVersionId":"'
        then encode(substring(input from 19 for 36), 'escape')::uuid
    end
$$;
