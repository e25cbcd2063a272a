-- What the receipts of many runs have in common is stored once, as the dictionary against which they
-- are compressed. The store's dictionary.rs gives the format.
create table dictionaries (
    tenant_id uuid not null,
    digest    bytea not null,
    -- No run that was made two days after this has a receipt that needs it.
    used_on   date not null default current_date,
    frame     bytea not null,
    primary key (tenant_id, digest)
);
-- The condition always holds. It keeps a look-up by digest from taking this index.
create index on dictionaries (tenant_id, used_on) where isfinite(used_on);
alter table dictionaries alter frame set storage external;
call isolate_by_tenant('dictionaries');
call open_to_batches('dictionaries');
grant select, insert on dictionaries to clew_app;

alter type run_extras add attribute dictionary bytea;

-- Null for a receipt that is not compressed.
create function dictionary_of(receipt bytea) returns bytea
    language sql immutable parallel safe
    return case when substring(receipt for 1) = '\xff' then substring(receipt from 2 for 20) end;

-- For the current tenant, once its expired runs are gone. Few runs are left that are old enough to
-- need a dictionary of that age, and one that is still needed is looked at again tomorrow.
create function delete_unused_dictionaries() returns void
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
as $$
declare
    tenant constant uuid := current_tenant();
    cutoff constant date := now() - retention_of(tenant);
begin
    if not exists (
        select from dictionaries where tenant_id = tenant and used_on < cutoff - 2 and isfinite(used_on)
    ) then
        return;
    end if;
    update dictionaries set used_on = cutoff - 2
    where tenant_id = tenant and used_on < cutoff - 2 and digest in (
        select dictionary_of(receipt) from history
        where tenant_id = tenant and execution_id < first_uuid_at(cutoff)
    );
    delete from dictionaries where tenant_id = tenant and used_on < cutoff - 2;
end $$;

revoke all on function delete_unused_dictionaries from public;
grant execute on function delete_unused_dictionaries to clew_app;

-- Applies each write whose run is still at the version that its writer read, and returns their places
-- among `writes`. Starting a statement costs more than a row does, so the writes share theirs.
-- A write loses too if the dictionary that its engine remembers is not there, as after a restore, or
-- is so old that retention would not look for the receipt.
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
    brings_dictionary boolean;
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
          and (dictionary_of((w.entry).receipt) is null or (w.extras).dictionary is not null or exists (
              select from dictionaries d
              where d.tenant_id = w.tenant_id and d.digest = dictionary_of((w.entry).receipt)
                and d.used_on >= current_date - 1 offset 0
          ))
        returning w.ordinality, w.extras is distinct from null as has_extras
    )
    select array(select ordinality from moved), array(select ordinality from moved where has_extras),
           array(
               select ordinality from unnest(writes) with ordinality w
               where read_version = 0 and (
                   dictionary_of((entry).receipt) is null or (extras).dictionary is not null or exists (
                       select from dictionaries d
                       where d.tenant_id = w.tenant_id and d.digest = dictionary_of((entry).receipt)
                         and d.used_on >= current_date - 1 offset 0
                   )
               )
           ),
           exists (select from unnest(writes) where (extras).dictionary is not null)
    into won, unusual, starts, brings_dictionary;

    if cardinality(starts) > 0 then
        starts := create_runs(names, writes, starts);
        won := won || starts;
        unusual := unusual || starts;
    end if;
    if cardinality(unusual) > 0 then
        perform apply_extras(names, writes, unusual);
    end if;

    if brings_dictionary then
        insert into dictionaries (tenant_id, digest, frame)
        select tenant_id, dictionary_of((entry).receipt), (extras).dictionary
        from unnest(writes) with ordinality
        where ordinality = any (won) and (extras).dictionary is not null;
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
