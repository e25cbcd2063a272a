-- What a tenant has written for its agents, and what its agents remember.

-- Rises with every change to the tenant's knowledge. A run is pinned to one.
create table knowledge_generations (
    tenant_id  uuid primary key references tenants,
    generation bigint not null
);
call isolate_by_tenant('knowledge_generations');
grant select, insert, update on knowledge_generations to clew_app;

-- One row for each version of an item. It belongs to the generations from `added_in` until
-- `replaced_in`, and nothing else of it ever changes.
create table knowledge (
    tenant_id   uuid not null references tenants,
    id          bigint generated always as identity,
    -- The nil UUID, unless the item is personal.
    owner_id    uuid not null,
    -- Empty, unless it is a project's.
    project     text not null,
    kind        text not null,
    name        text collate "C" not null,
    version     integer not null,
    added_in    bigint not null,
    replaced_in bigint,
    title       bytea not null,
    is_required boolean not null,
    path        text not null,
    content     bytea not null,
    -- A skill's other files, as JSON: their names, and their texts by name.
    file_names  bytea not null,
    files       bytea not null,
    digest      bytea not null,
    author_id   uuid not null,
    created_at  timestamptz not null default now(),
    primary key (tenant_id, id),
    unique (tenant_id, owner_id, project, kind, name, version)
);
call isolate_by_tenant('knowledge');
grant select, insert, update (replaced_in) on knowledge to clew_app;

create table skill_proposals (
    tenant_id  uuid not null,
    -- New with each text, so that a person promotes the one that they read.
    id         uuid not null,
    author_id  uuid not null,
    project    text not null,
    name       text not null,
    content    bytea not null,
    created_at timestamptz not null default now(),
    primary key (tenant_id, id),
    unique (tenant_id, author_id, project, name),
    foreign key (tenant_id, author_id) references members
);
call isolate_by_tenant('skill_proposals');
grant select, insert, update, delete on skill_proposals to clew_app;

create table memories (
    tenant_id  uuid not null,
    user_id    uuid not null,
    -- A profile has the empty thread.
    is_profile boolean not null,
    thread     bytea not null,
    -- A JSON array of texts.
    entries    bytea not null,
    revision   bigint not null,
    updated_at timestamptz not null default now(),
    primary key (tenant_id, user_id, is_profile, thread),
    foreign key (tenant_id, user_id) references members
);
call isolate_by_tenant('memories');
grant select, insert, update on memories to clew_app;

-- What decides whether a person's next run has a context.
create function context_standing(tenant uuid, member uuid)
    returns table (generation bigint, has_memory boolean)
    language sql stable
as $$
    select coalesce((select generation from knowledge_generations where tenant_id = tenant), 0),
           exists (
               select from memories where tenant_id = tenant and user_id = member and entries <> '[]'
           )
$$;
