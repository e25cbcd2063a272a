-- Drops the oldest partition of the history that retention has emptied, which gives its files back to
-- the disk. No run is made with an id of its month any more.
create function drop_empty_history_partition() returns void
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
    set timezone = 'UTC' set enable_seqscan = off
    -- Steps queue behind a drop that waits for its lock.
    set lock_timeout = '100ms'
as $$
declare
    partition_name text;
    month timestamptz;
begin
    perform pg_advisory_xact_lock('history'::regclass::bigint);
    for partition_name, month in
        select relname, to_timestamp(substr(relname, 9), 'YYYY_MM')
        from pg_inherits join pg_class on oid = inhrelid
        where inhparent = 'history'::regclass and relname ~ '^history_\d{4}_\d\d$'
        order by relname
    loop
        exit when month >= date_trunc('month', now()) - interval '1 month';
        continue when exists (
            select from history
            where execution_id >= first_uuid_at(month)
              and execution_id < first_uuid_at(month + interval '1 month')
        );
        -- A branch may have been given its id long before its start.
        continue when exists (
            select from branches
            where status = 'starting' and execution_id < first_uuid_at(month + interval '1 month')
        );
        execute format('drop table %I', partition_name);
        return;
    end loop;
exception when lock_not_available then
    -- A backup or a long read has the table. The next round tries again.
    null;
end $$;

revoke all on function drop_empty_history_partition from public;
grant execute on function drop_empty_history_partition to clew_app;
