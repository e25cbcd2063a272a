-- One audit history out of `audit_events` and `history`, and the signed chain over it.
--
-- Commits land out of order, so a record's place is the id of the transaction that wrote it: below
-- the oldest one that is still running, no record can appear any more.

-- A tenant that is being erased is sealed no further.
alter table tenants
    add erasing_since timestamptz check (erasing_since is null or suspended_at is not null);

-- Transaction ids start again when a dump is restored, and each such start is a new epoch.
create table audit_epochs (
    epoch    bigint primary key,
    cluster  bigint not null,
    began_in xid8 not null default pg_current_xact_id(),
    began_at timestamptz not null default now()
);
alter table audit_epochs enable row level security, force row level security;
create policy everyone on audit_epochs for select using (true);
create policy definer on audit_epochs to current_user using (true);
grant select on audit_epochs to clew_app;

-- Each new connection calls this first. Clusters that were made from one image share their
-- identifier, but a row that was restored has a new `xmin` all the same.
create function enter_audit_epoch() returns void
    language sql security definer set search_path = pg_catalog, public, pg_temp
as $$
    insert into audit_epochs (epoch, cluster)
    select coalesce(latest.epoch + 1, 0), system_identifier
    from pg_control_system() left join (
        select epoch, cluster, xmin = began_in::xid as is_original
        from audit_epochs order by epoch desc limit 1
    ) latest on true
    where (latest.cluster = system_identifier and latest.is_original) is not true
    on conflict do nothing
$$;
select enter_audit_epoch();

-- The epoch and the transaction id as one number, which only ever grows.
create function audit_position(transaction_id xid8) returns bigint
    language plpgsql stable
as $$
begin
    return (select max(epoch) from audit_epochs) << 48 | transaction_id::text::bigint;
end $$;

alter table audit_events
    add written_in bigint not null default audit_position(pg_current_xact_id());
alter table history alter written_in set default audit_position(pg_current_xact_id());
create index on audit_events (tenant_id, written_in);
create index on audit_events (tenant_id, subject_id, written_in);
-- All that the audit history adds to a step. It grows at one place for each tenant, and the steps
-- of one commit share an entry. The condition is there for the same reason as that of `executions`.
create index on history (tenant_id, written_in) where written_in is not null;
create policy definer on audit_events for select to current_user using (true);
create policy definer on history for select to current_user using (true);

-- Seals cover what this shows. A later migration may name new kinds of history rows, but must not
-- change what it shows for rows that exist.
create view audit_records with (security_invoker = true) as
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
               'approve', 'return', 'check', 'attest', 'timeout', 'signal', 'resume', 'migrate', 'fork'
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
       user_id, credential_id, address, execution_id, null, true, kind, node_id, next_node_id,
       attempt_id,
       -- The rest of the row. It may be megabytes, so it is hashed where it lies.
       sha256(record_send(row(
           presented_in, fingerprint, input, errors, path, next_attempt_id, receipt,
           directive_start, directive_end, trailer_start, provenance, terms
       ))),
       300::bigint + coalesce(length(input), 0) + coalesce(length(errors), 0)
           + coalesce(length(receipt), 0) + coalesce(length(provenance), 0)
from history;
grant select on audit_records to clew_app;

create table audit_seals (
    tenant_id      uuid not null references tenants,
    batch          bigint not null,
    -- The batch has the records from where the one before it ended.
    ends_before    bigint not null,
    -- Only to find where in the history a time lies.
    last_record_at timestamptz not null,
    records        bigint not null,
    digest         bytea not null,
    previous       bytea not null,
    sealed_at      timestamptz not null,
    signature      bytea not null,
    primary key (tenant_id, batch)
);
create index on audit_seals (tenant_id, ends_before);
create index on audit_seals (tenant_id, last_record_at);
call isolate_by_tenant('audit_seals');
create policy definer on audit_seals for select to current_user using (true);
grant select, insert on audit_seals to clew_app;

-- What retention leaves of a batch's records: their hashes, end to end.
create table audit_removals (
    tenant_id  uuid not null references tenants,
    batch      bigint not null,
    id         uuid not null default gen_random_uuid(),
    removed_at timestamptz not null,
    hashes     bytea not null,
    signature  bytea not null,
    primary key (tenant_id, batch, id)
);
call isolate_by_tenant('audit_removals');
grant select, insert on audit_removals to clew_app;

create function find_unsealed_tenants() returns setof uuid
    language sql stable security definer set search_path = pg_catalog, public, pg_temp
    set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
    select t.tenant_id
    from tenants t,
    lateral (select max(ends_before) from audit_seals where tenant_id = t.tenant_id) sealed,
    lateral (
        select from audit_records
        where tenant_id = t.tenant_id and written_in >= coalesce(sealed.max, 0)
        order by written_in limit 1
    ) unsealed
    where t.erasing_since is null
$$;

-- Calls that changed nothing, as a process has counted them.
create type audit_tally as (
    tenant_id uuid, id uuid, seconds_ago float8, kind text, user_id uuid, credential_id uuid,
    address text, subject_id uuid, outcome text, detail text
);

-- It runs as the caller and takes each tenant in turn. Repeating it adds nothing.
create function record_tallies(tallies audit_tally[]) returns void
    language plpgsql
as $$
declare
    position_now constant bigint := audit_position(pg_current_xact_id());
    t audit_tally;
begin
    foreach t in array tallies loop
        perform set_config('clew.tenant', t.tenant_id::text, true);
        insert into audit_events (
            tenant_id, id, at, kind, user_id, credential_id, address, subject_id, outcome, detail,
            written_in
        )
        select t.tenant_id, t.id, now() - make_interval(secs => t.seconds_ago), t.kind, t.user_id,
               t.credential_id, t.address::inet, t.subject_id, t.outcome, t.detail, position_now
        from tenants where tenant_id = t.tenant_id and erasing_since is null
        on conflict do nothing;
    end loop;
end $$;

-- Removes some of the current tenant's expired runs, and returns the records that went with them
-- for the caller to sign off. The caller has no say in what goes. A long run loses its history over
-- several calls, newest row last, and is itself removed with that row.
create function delete_expired_runs(max_runs integer, max_history_rows integer)
    returns setof audit_records
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
as $$
declare
    tenant constant uuid := current_tenant();
    cutoff constant timestamptz := now() - retention_of(tenant);
    sealed_before constant bigint := max(ends_before) from audit_seals where tenant_id = tenant;
    budget bigint := max_history_rows;
    run uuid;
    first_kept bigint;
    deleted bigint;
begin
    for run in
        select expired.id from members m, lateral (
            select e.id from executions e
            where (e.tenant_id, e.user_id) = (tenant, m.user_id)
              and e.at_rest_since < cutoff and e.completed_at < cutoff
              and not exists (
                  select from executions child
                  where (child.tenant_id, child.parent_id) = (tenant, e.id)
                    and child.completed_at is null
              )
            order by e.at_rest_since limit max_runs
            for update of e skip locked
        ) expired
        where m.tenant_id = tenant and sealed_before is not null
        limit max_runs
    loop
        continue when exists (
            select from history
            where (tenant_id, execution_id) = (tenant, run) and written_in >= sealed_before
        );
        select min(sequence) + budget into first_kept
        from history where (tenant_id, execution_id) = (tenant, run);
        return query select * from audit_records
        where is_history and (tenant_id, id) = (tenant, run) and sequence < first_kept;
        delete from history where (tenant_id, execution_id) = (tenant, run) and sequence < first_kept;
        get diagnostics deleted = row_count;
        budget := budget - deleted;
        exit when exists (select from history where (tenant_id, execution_id) = (tenant, run));

        delete from execution_values where (tenant_id, execution_id) = (tenant, run);
        delete from executions where (tenant_id, id) = (tenant, run);
    end loop;
end $$;

revoke all on function enter_audit_epoch, find_unsealed_tenants, delete_expired_runs from public;
grant execute on function enter_audit_epoch, find_unsealed_tenants, delete_expired_runs to clew_app;
