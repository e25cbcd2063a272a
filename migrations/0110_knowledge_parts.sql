-- The files of a push that is too large for one request, until its last request takes them.
create table knowledge_parts (
    tenant_id  uuid not null,
    id         uuid not null,
    user_id    uuid not null,
    -- The files, as JSON.
    content    bytea not null,
    expires_at timestamptz not null,
    primary key (tenant_id, id),
    foreign key (tenant_id, user_id) references members on delete cascade
);
create index on knowledge_parts (tenant_id, user_id);
call isolate_by_tenant('knowledge_parts');
create policy definer on knowledge_parts to current_user using (true);
grant select, insert, delete on knowledge_parts to clew_app;

create function delete_expired_knowledge_parts() returns void
    language sql security definer set search_path = pg_catalog, public, pg_temp
as $$
    delete from knowledge_parts where expires_at < now();
$$;
revoke all on function delete_expired_knowledge_parts from public;
grant execute on function delete_expired_knowledge_parts to clew_app;
