-- A workflow's file as its author wrote it, comments and all. Runs never read it. A revision that
-- was not saved from a file has no row, and takes its comments from the last one that has.
create table workflow_sources (
    tenant_id   uuid not null,
    workflow_id uuid not null,
    revision    integer not null,
    -- Changes with the text, since a file that differs only in its comments makes no revision.
    id          uuid not null,
    source      bytea not null,
    primary key (tenant_id, workflow_id, revision),
    foreign key (tenant_id, workflow_id) references workflows on delete cascade
);
call isolate_by_tenant('workflow_sources');
grant select, insert, update on workflow_sources to clew_app;

alter table workflow_drafts
    add column source bytea,
    -- What publishing the draft changes it to. Null leaves it as it is then.
    add column visibility text check (visibility in ('private', 'public'));
