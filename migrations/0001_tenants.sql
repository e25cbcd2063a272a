-- Tenants, the people in them, their credentials, and the role that the services run as.
--
-- Every tenant table forces row-level security. `clew_app` sees only the tenant named by the
-- transaction-local setting `clew.tenant`. Work that has no one tenant goes through the
-- SECURITY DEFINER functions, and the `definer` policies open just what those functions read.

do $$
begin
    if not exists (select from pg_roles where rolname = 'clew_app') then
        create role clew_app nologin;
    end if;
exception
    -- Roles belong to the cluster, so another database may be creating this one right now.
    when duplicate_object or unique_violation then null;
    when insufficient_privilege then
        raise exception 'The role clew_app is missing. As a superuser, run: '
            'create role clew_app nologin; grant clew_app to %;', quote_ident(current_user);
end $$;

do $$
begin
    if not pg_has_role('clew_app', 'usage') then
        grant clew_app to current_user;
    end if;
exception
    -- An owner that only migrates has no need of the role.
    when insufficient_privilege then null;
end $$;

grant usage on schema public to clew_app;

create function current_tenant() returns uuid
    language sql stable parallel safe
    return nullif(current_setting('clew.tenant', true), '')::uuid;

create procedure isolate_by_tenant(tenant_table regclass)
    language plpgsql
as $$
begin
    execute format(
        'alter table %s enable row level security, force row level security', tenant_table);
    execute format(
        'create policy tenant on %s using (tenant_id = current_tenant())', tenant_table);
end $$;

-- A group commit names all of its tenants, with commas between. Only the tables of a step take such
-- a list: to any other it is an error.
create function current_tenants() returns uuid[]
    language sql stable parallel safe
    return string_to_array(current_setting('clew.tenant', true), ',')::uuid[];

-- The list is read once for a statement. With `= any`, an index would be searched for each tenant.
create procedure open_to_batches(tenant_table regclass)
    language plpgsql
as $$
begin
    execute format(
        'alter policy tenant on %s
             using (array_position((select current_tenants()), tenant_id) is not null)',
        tenant_table);
end $$;
revoke all on procedure isolate_by_tenant, open_to_batches from public;

create table tenants (
    tenant_id    uuid primary key,
    slug         text not null unique,
    created_at   timestamptz not null default now(),
    -- While it is set, no credential of the tenant works.
    suspended_at timestamptz
);
call isolate_by_tenant('tenants');
create policy definer on tenants for select to current_user using (true);
grant select, insert on tenants to clew_app;

-- A person may belong to several tenants, so this is no tenant's table.
create table people (
    id            uuid primary key,
    -- A service account has none.
    email         text unique,
    password_salt bytea not null default uuid_send(gen_random_uuid()),
    created_at    timestamptz not null default now()
);

create table members (
    tenant_id  uuid not null references tenants,
    user_id    uuid not null references people,
    role       text not null check (role in ('owner', 'admin', 'member', 'auditor')),
    status     text not null default 'active'
        check (status in ('invited', 'active', 'blocked', 'removed')),
    handle     text not null,
    name       text not null,
    created_at timestamptz not null default now(),
    primary key (tenant_id, user_id),
    unique (tenant_id, handle)
);
create index on members (user_id);
call isolate_by_tenant('members');
create policy definer on members for select to current_user using (true);
grant select, insert, update (role, status, name) on members to clew_app;

alter table people enable row level security, force row level security;
create policy tenant on people for select
    using (exists (select from members where tenant_id = current_tenant() and user_id = people.id));
create policy definer on people to current_user using (true);
grant select (id, email) on people to clew_app;

create table api_tokens (
    tenant_id        uuid not null,
    id               uuid not null,
    user_id          uuid not null,
    secret_hash      bytea not null unique,
    name             text not null,
    scopes           text[] not null,
    agent            text,
    -- The newest tool catalog that a client on this token has fetched.
    accepted_catalog integer,
    created_at       timestamptz not null default now(),
    expires_at       timestamptz,
    revoked_at       timestamptz,
    primary key (tenant_id, id),
    foreign key (tenant_id, user_id) references members
);
create index on api_tokens (tenant_id, user_id);
call isolate_by_tenant('api_tokens');
create policy definer on api_tokens for select to current_user using (true);
grant select, insert, update (accepted_catalog, revoked_at) on api_tokens to clew_app;

-- Changes to anything but a run, whose history is its audit record. It has no foreign keys: a
-- record must outlive what it names.
create table audit_events (
    tenant_id     uuid not null,
    id            uuid not null,
    at            timestamptz not null default now(),
    kind          text not null,
    -- Both are nil when the operator acted, and null when the server did, or a stranger tried.
    user_id       uuid,
    credential_id uuid,
    address       inet,
    subject_id    uuid not null,
    -- `ok`, or the code of the refusal.
    outcome       text not null default 'ok',
    -- A JSON object. It holds no secret, and no text of an agent's.
    detail        text,
    primary key (tenant_id, id)
);
call isolate_by_tenant('audit_events');
grant select, insert on audit_events to clew_app;

create function find_credential(wanted_hash bytea)
    returns table (
        tenant_id uuid, token_id uuid, user_id uuid, role text, scopes text[],
        agent text, accepted_catalog integer, is_suspended boolean
    )
    language plpgsql stable security definer set search_path = pg_catalog, public, pg_temp
as $$
begin
    -- Not a SQL function, which would be planned for each call.
    return query
    select t.tenant_id, t.id, t.user_id, m.role, t.scopes, t.agent, t.accepted_catalog,
           o.suspended_at is not null
    from api_tokens t join members m using (tenant_id, user_id) join tenants o using (tenant_id)
    where t.secret_hash = wanted_hash
      and t.revoked_at is null and m.status = 'active'
      and (t.expires_at is null or t.expires_at > now());
end $$;

create function find_tenant(wanted_slug text) returns uuid
    language sql stable security definer set search_path = pg_catalog, public, pg_temp
as $$
    select tenant_id from tenants where slug = wanted_slug
$$;

-- Returns the id of the person with this address, who is created if need be.
create function enroll_person(new_id uuid, new_email text, new_salt bytea) returns uuid
    language sql security definer set search_path = pg_catalog, public, pg_temp
as $$
    insert into people (id, email, password_salt) values (new_id, new_email, new_salt)
    on conflict (email) do nothing;
    select id from people where email = new_email or id = new_id;
$$;

revoke all on function find_credential, find_tenant, enroll_person from public;
grant execute on function find_credential, find_tenant, enroll_person to clew_app;
