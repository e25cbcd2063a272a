-- Whether a client has been asked to send its person to this approval, which is done once.
alter table holds add column is_offered boolean not null default false;
grant update (is_offered) on holds to clew_app;

-- A ticket for a run's picture holds the picture as it was drawn.
alter table tickets
    add column picture text,
    drop constraint tickets_purpose_check,
    add check (purpose in ('workflow_upload', 'workflow_download', 'artifact_upload', 'picture'));
