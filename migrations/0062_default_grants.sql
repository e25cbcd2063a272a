-- Some hosts, such as Supabase, grant every new table and function to the roles of their own public
-- API. One of those bypasses row-level security, and all could call the SECURITY DEFINER functions.

-- Takes back what the owner's default privileges have granted on Clew's objects. The defaults
-- themselves stay, as do grants on anything else in the schema, and grants to any other role.
create function revoke_default_grants() returns void
    language plpgsql set search_path = pg_catalog, public, pg_temp
as $$
declare
    revocation text;
begin
    for revocation in
        with relations as (
            select c.oid from pg_class c
            where relnamespace = 'public'::regnamespace and (
                relname = '_sqlx_migrations'
                or exists (
                    select from pg_policy where polrelid = c.oid and polname in ('tenant', 'definer')
                )
                or exists (select from aclexplode(relacl) where grantee = 'clew_app'::regrole)
            )
        ), objects (name, owner, acl) as (
            select 'table ' || oid::regclass, relowner, relacl from pg_class
            where oid in (table relations) or relkind = 'S' and oid in (
                select objid from pg_depend
                where classid = 'pg_class'::regclass and refobjid in (table relations)
            )
            union all
            -- Any other function has only the rights of its caller.
            select 'routine ' || oid::regprocedure, proowner, proacl from pg_proc
            where pronamespace = 'public'::regnamespace and prosecdef
              and 'search_path=pg_catalog, public, pg_temp' = any (proconfig)
        )
        select distinct format(
            'revoke all on %s from %s', name,
            case when granted.grantee = 0 then 'public' else granted.grantee::regrole::text end
        )
        from objects, aclexplode(acl) granted
        where granted.grantee not in (owner, 'clew_app'::regrole) and granted.grantee in (
            select (aclexplode(defaclacl)).grantee from pg_default_acl where defaclrole = owner
        )
    loop
        execute revocation;
    end loop;
end $$;
revoke all on function revoke_default_grants from public;

-- `clew migrate` revokes them after the migrations. This is for the partitions that come later.
create or replace procedure isolate_by_tenant(tenant_table regclass)
    language plpgsql
as $$
begin
    execute format(
        'alter table %s enable row level security, force row level security', tenant_table);
    execute format(
        'create policy tenant on %s using (tenant_id = current_tenant())', tenant_table);
    perform revoke_default_grants();
end $$;
