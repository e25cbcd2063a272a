-- What a member has deleted leaves the database, once no run needs it.

-- The workflows that these versions of the current tenant's may enter, at any depth. A slug stands
-- for every workflow that has or had it, so this may name too many, and never too few.
create function workflows_called_by(versions uuid[]) returns setof uuid
    language sql stable set jit = off
as $$
    with recursive reached (version_id, called) as (
        select unnest(versions), null::uuid
        union
        select next.id, next.workflow_id
        from reached
        join workflow_versions v on (v.tenant_id, v.id) = (current_tenant(), reached.version_id)
        cross join regexp_matches(
            encode(v.definition, 'escape'), '"graphId"\s*:\s*"([^"]*)"', 'g'
        ) as found (groups)
        cross join substring(lower(groups[1]) from '([a-z0-9-]+)[^a-z0-9]*$') as name
        join workflows w on w.tenant_id = v.tenant_id
            and (w.slug = name or replace(w.id::text, '-', '') = replace(name, '-', ''))
        join workflow_versions next on (next.tenant_id, next.workflow_id) = (w.tenant_id, w.id)
    )
    select distinct called from reached where called is not null
$$;

-- It means something only once `replaced_in` is set. A trigger sets it, for the release before too.
alter table knowledge add replaced_at timestamptz not null default now();

create function note_replacement() returns trigger
    language plpgsql
as $$
begin
    new.replaced_at := now();
    return new;
end $$;
create trigger note_replacement before update of replaced_in on knowledge
    for each row execute function note_replacement();

create index on workflows (deleted_at) where deleted_at is not null;
create index on knowledge (replaced_at)
    where replaced_in is not null and owner_id <> '00000000-0000-0000-0000-000000000000';
create policy definer on workflows for select to current_user using (true);
create policy definer on knowledge for select to current_user using (true);

-- The versions of personal items that their owners have removed.
create view removed_personal_knowledge with (security_invoker = true) as
select tenant_id, id, owner_id, created_at, replaced_at from knowledge k
where replaced_in is not null and owner_id <> '00000000-0000-0000-0000-000000000000'
  and not exists (
      select from knowledge live
      where (live.tenant_id, live.owner_id, live.project, live.kind, live.name)
          = (k.tenant_id, k.owner_id, k.project, k.kind, k.name)
        and live.replaced_in is null
  );

-- Those that keep something which was deleted in the last so many seconds, or at any time.
create function find_tenants_to_purge(within_seconds float8) returns setof uuid
    language sql stable security definer set search_path = pg_catalog, public, pg_temp
as $$
    select tenant_id from tenants where suspended_at is null and tenant_id in (
        select tenant_id from workflows
        where deleted_at > coalesce(now() - make_interval(secs => within_seconds), '-infinity')
        union
        select tenant_id from removed_personal_knowledge
        where replaced_at > coalesce(now() - make_interval(secs => within_seconds), '-infinity')
    )
$$;

-- For the current tenant. The caller has no say in what goes. It must not share a transaction with
-- a deletion: until that has committed, a run can still be prepared on the workflow.
create function purge_deleted() returns void
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
as $$
declare
    tenant constant uuid := current_tenant();
    unused uuid[];
    in_use uuid[];
begin
    -- A run keeps the versions that were current when it started.
    delete from knowledge where tenant_id = tenant and id in (
        select id from removed_personal_knowledge k
        where tenant_id = tenant and not exists (
            select from executions e
            where (e.tenant_id, e.user_id) = (tenant, k.owner_id) and e.completed_at is null
              and e.created_at between k.created_at and k.replaced_at
        )
    );

    unused := array(select id from workflows where tenant_id = tenant and deleted_at is not null);
    if cardinality(unused) = 0 then
        return;
    end if;
    -- A run that has ended still shows its graph, and can be forked.
    in_use := array(
        select workflow_id from executions where tenant_id = tenant
        union
        select workflow_id from start_attempts where tenant_id = tenant and refusal is null
    );
    unused := array(select unnest(unused) except select unnest(in_use));
    if cardinality(unused) = 0 then
        return;
    end if;
    unused := array(select unnest(unused) except select workflows_called_by(array(
        select id from workflow_versions where tenant_id = tenant and workflow_id = any (in_use)
    )));

    delete from withdrawn_versions where tenant_id = tenant and version_id in (
        select id from workflow_versions where tenant_id = tenant and workflow_id = any (unused)
    );
    delete from moves where tenant_id = tenant and workflow_id = any (unused);
    delete from tickets where tenant_id = tenant and workflow_id = any (unused);
    delete from workflow_versions where tenant_id = tenant and workflow_id = any (unused);
    delete from workflows where tenant_id = tenant and id = any (unused);
end $$;

revoke all on function find_tenants_to_purge, purge_deleted from public;
grant execute on function find_tenants_to_purge, purge_deleted to clew_app;
-- So that `revoke_default_grants` knows it for one of Clew's. It shows no more than its table does.
grant select on removed_personal_knowledge to clew_app;
