-- What can hold a run up: a call in the middle of an outside effect, a lock, a withdrawn version.
--
-- A claim or a lock changes only in a transaction that also raises the run's row version, and that
-- locks the run's row first.

-- A start or step that has an outside effect, from before the effect until its result is stored.
create table claims (
    tenant_id    uuid not null,
    execution_id uuid not null,
    operation    text not null check (operation in ('start', 'step')),
    attempt_id   uuid not null,
    fingerprint  bytea,
    -- One call's own, so that it knows its claim even if it missed the commit's answer.
    owner        uuid not null,
    -- The run's row version when it was claimed, so each claim's is higher than the last.
    fence        bigint not null,
    state        text not null default 'executing'
                 check (state in ('executing', 'outcome_unknown')),
    expires_at   timestamptz not null,
    primary key (tenant_id, execution_id),
    foreign key (tenant_id, execution_id) references executions on delete cascade
) with (fillfactor = 50);
call isolate_by_tenant('claims');
create policy definer on claims for select to current_user using (true);
grant select, insert, update, delete on claims to clew_app;

-- The fence: ends a claim, and says whether it was still this caller's to end. Only then may the
-- same transaction store the call's result.
create function settle_claim(tenant uuid, run uuid, held_fence bigint) returns boolean
    language plpgsql
as $$
begin
    perform from executions where tenant_id = tenant and id = run for no key update;
    delete from claims
    where tenant_id = tenant and execution_id = run and fence = held_fence
      and state = 'executing' and expires_at > clock_timestamp();
    return found;
end $$;

-- Gives up on a claim whose lease has run out. Nobody hears that an outcome is unknown until this
-- has committed, and after it the claim's owner can store nothing.
create function lapse_claim(tenant uuid, run uuid) returns void
    language plpgsql
as $$
declare
    claimed_in bigint;
    lapsed_in bigint;
begin
    perform from executions where tenant_id = tenant and id = run for no key update;
    update claims set state = 'outcome_unknown'
    where tenant_id = tenant and execution_id = run
      and state = 'executing' and expires_at <= clock_timestamp()
    returning fence into claimed_in;
    if not found then
        return;
    end if;

    update executions set row_version = row_version + 1, updated_at = now()
    where tenant_id = tenant and id = run
    returning row_version into lapsed_in;
    insert into history (
        tenant_id, execution_id, sequence, user_id, credential_id, kind, outcome, node_id,
        attempt_id, presented_in, input, path, next_node_id, next_attempt_id, address
    )
    select tenant_id, execution_id, lapsed_in, user_id, credential_id, 'lapse', 'unknown', node_id,
           attempt_id, presented_in, input, path, next_node_id, next_attempt_id, address
    from history where tenant_id = tenant and execution_id = run and sequence = claimed_in;
end $$;

create function find_expired_claims(most integer)
    returns table (tenant_id uuid, execution_id uuid)
    language sql stable security definer set search_path = pg_catalog, public, pg_temp
as $$
    select tenant_id, execution_id from claims
    where state = 'executing' and expires_at <= now()
    limit most
$$;
revoke all on function find_expired_claims from public;
grant execute on function find_expired_claims to clew_app;

create table locks (
    tenant_id     uuid not null,
    execution_id  uuid not null,
    id            uuid not null,
    -- Null for a lock that an agent made with the `lock` tool.
    node_id       text,
    reason        bytea not null,
    pin_hash      text not null,
    wrong_guesses integer not null default 0,
    created_at    timestamptz not null default now(),
    unlocked_at   timestamptz,
    primary key (tenant_id, execution_id, id),
    foreign key (tenant_id, execution_id) references executions on delete cascade
);
create unique index on locks (tenant_id, execution_id) where unlocked_at is null;
call isolate_by_tenant('locks');
grant select, insert, update (wrong_guesses, unlocked_at) on locks to clew_app;

-- Versions that an administrator has taken out of use. `commit_run_writes` moves no run on one.
create table withdrawn_versions (
    tenant_id    uuid not null,
    version_id   uuid not null,
    withdrawn_at timestamptz not null default now(),
    primary key (tenant_id, version_id),
    foreign key (tenant_id, version_id) references workflow_versions
);
call isolate_by_tenant('withdrawn_versions');
call open_to_batches('withdrawn_versions');
grant select, insert on withdrawn_versions to clew_app;
