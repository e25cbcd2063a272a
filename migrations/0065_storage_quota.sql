-- The storage quota weighs a tenant when it needs to, and not only once an hour.

-- The current tenant's rows, without its audit records. No large value is read.
create function weigh_other_rows() returns bigint
    language plpgsql stable security definer set search_path = pg_catalog, public, pg_temp
    set jit = off
as $$
declare
    weighing text;
    bytes bigint;
    total bigint := 0;
begin
    for weighing in
        select format('select sum(%s) from %I where tenant_id = $1', string_agg(format(
            'coalesce(%s(%I), 0)',
            case when atttypid in ('bytea'::regtype, 'text'::regtype)
                then 'octet_length' else 'pg_column_size' end,
            attname
        ), ' + '), relname)
        from tenant_tables() t join pg_attribute on attrelid = t.oid
        where attnum > 0 and not attisdropped
          and not relispartition and relname not in ('history', 'audit_events')
        group by relname
    loop
        execute weighing into bytes using current_tenant();
        total := total + coalesce(bytes, 0);
    end loop;
    return total;
end $$;
revoke all on function weigh_other_rows from public;
grant execute on function weigh_other_rows to clew_app;

-- Records the current tenant's weight, unless another worker is doing so.
create or replace function measure_tenant() returns void
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
as $$
declare
    tenant constant uuid := current_tenant();
    total bigint;
begin
    if not pg_try_advisory_xact_lock(uuid_hash_extended(tenant, 'usage_days'::regclass::bigint)) then
        return;
    end if;
    total := weigh_other_rows();
    update usage_days set other_bytes = total, measured_at = now()
    where tenant_id = tenant and measured_at < changed_at;
end $$;
