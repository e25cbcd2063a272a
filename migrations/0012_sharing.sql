-- Letting a colleague use a private workflow, and the playbooks that workflows include.

create table workflow_invites (
    tenant_id   uuid not null,
    id          uuid not null,
    workflow_id uuid not null,
    secret_hash bytea not null,
    created_at  timestamptz not null default now(),
    expires_at  timestamptz not null,
    accepted_by uuid,
    revoked_at  timestamptz,
    primary key (tenant_id, id),
    unique (tenant_id, secret_hash),
    foreign key (tenant_id, workflow_id) references workflows on delete cascade
);
create index on workflow_invites (tenant_id, workflow_id);
call isolate_by_tenant('workflow_invites');
grant select, insert, update (accepted_by, revoked_at) on workflow_invites to clew_app;

create table workflow_grants (
    tenant_id   uuid not null,
    workflow_id uuid not null,
    user_id     uuid not null,
    created_at  timestamptz not null default now(),
    primary key (tenant_id, workflow_id, user_id),
    foreign key (tenant_id, workflow_id) references workflows on delete cascade,
    foreign key (tenant_id, user_id) references members on delete cascade
);
call isolate_by_tenant('workflow_grants');
grant select, insert, delete on workflow_grants to clew_app;

-- The one access rule for a tenant's workflows.
-- It returns rows, not a verdict on one, because only then does the planner inline it.
create function usable_workflows(tenant uuid, member uuid) returns setof workflows
    language sql stable
as $$
    select * from workflows w
    where tenant_id = tenant and deleted_at is null and (
        owner_id = member or visibility = 'public' or exists (
            select from workflow_grants g
            where (g.tenant_id, g.workflow_id, g.user_id) = (tenant, w.id, member) offset 0
        )
    )
$$;

-- Those of them that an id, or a slug and perhaps its owner's handle, may mean.
create function find_workflows(tenant uuid, member uuid, of_id uuid, of_handle text, of_slug text)
    returns table (
        id uuid, owner_id uuid, slug text, visibility text, revision integer, version_id uuid,
        is_withdrawn boolean
    )
    language sql stable
as $$
    select w.id, w.owner_id, w.slug, w.visibility, w.revision, w.version_id, exists (
        select from withdrawn_versions gone
        where gone.tenant_id = tenant and gone.version_id = w.version_id offset 0
    )
    from usable_workflows(tenant, member) w
    where (w.id = of_id or w.slug = of_slug) and (of_handle is null or w.owner_id = (
        select user_id from members where tenant_id = tenant and handle = of_handle
    ))
$$;

create table playbooks (
    tenant_id  uuid not null,
    owner_id   uuid not null,
    name       text not null,
    id         uuid not null default gen_random_uuid(),
    visibility text not null check (visibility in ('private', 'public')),
    revision   integer not null default 1,
    content    bytea not null,
    updated_at timestamptz not null default now(),
    primary key (tenant_id, owner_id, name),
    foreign key (tenant_id, owner_id) references members
);
call isolate_by_tenant('playbooks');
grant select, insert, update, delete on playbooks to clew_app;
