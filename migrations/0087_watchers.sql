-- A pool's watchers attend its runs that have no person behind them, in place of the administrators.

create or replace function attendants_of(tenant uuid, run uuid) returns setof uuid
    language sql stable
as $$
    with able as not materialized (
        select m.user_id, m.role from members m join people p on p.id = m.user_id
        where m.tenant_id = tenant and m.status = 'active' and m.role <> 'auditor'
          and p.email is not null
    ), it as (
        -- A step that is a person's belongs to no pool, so the run's last one counts too.
        select user_id, coalesce((routing).pool, (routing).home, (
            select pool from pool_claims where (tenant_id, execution_id) = (tenant, run)
            order by claimed_at desc limit 1
        )) as pool
        from executions where (tenant_id, id) = (tenant, run)
    ), owner as (
        select user_id from able where user_id = (select user_id from it)
    ), watcher as (
        select user_id from able, pools
        where (tenant_id, name) = (tenant, (select pool from it)) and user_id = any (watchers)
    )
    select user_id from owner
    union
    select user_id from watcher where not exists (select from owner)
    union
    select user_id from able
    where role in ('owner', 'admin') and not exists (select from owner)
      and not exists (select from watcher)
$$;
