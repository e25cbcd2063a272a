-- Workflows and playbooks can be given to another member, and a workflow has maintainers.

alter table workflows
    -- Each of their handles goes on naming it.
    add former_owners uuid[] not null default '{}',
    add maintainers   uuid[] not null default '{}',
    -- The member who last pushed it as part of a folder. Only their `--prune` deletes it.
    add pushed_by     uuid;

alter table playbooks add former_owners uuid[] not null default '{}';

-- As before, with maintainers.
create or replace function usable_workflows(tenant uuid, member uuid) returns setof workflows
    language sql stable
as $$
    select * from workflows w
    where tenant_id = tenant and deleted_at is null and (
        owner_id = member or visibility = 'public' or member = any (maintainers) or exists (
            select from workflow_grants g
            where (g.tenant_id, g.workflow_id, g.user_id) = (tenant, w.id, member) offset 0
        )
    )
$$;

-- As before, with the handles of former owners.
create or replace function find_workflows(
    tenant uuid, member uuid, of_id uuid, of_handle text, of_slug text
) returns table (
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
    where (w.id = of_id or w.slug = of_slug) and (of_handle is null or (
        select user_id from members where tenant_id = tenant and handle = of_handle
    ) = any (w.former_owners || w.owner_id))
$$;

create index on playbooks (tenant_id, name);
