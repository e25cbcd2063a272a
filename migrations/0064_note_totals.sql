-- A list of notes costs what its page holds, however many notes a person has.

-- The conditions of these indexes always hold. They keep each from the queries that do not repeat its
-- condition: a plan that is made while a table is small would take it for the primary key, and scan
-- all of a person's rows to find one.
create index on notes (tenant_id, user_id, updated_at desc, key collate "C") where version > 0;
create index on notes (tenant_id, user_id, key collate "C") where version > 0;

create table note_totals (
    tenant_id uuid not null,
    user_id   uuid not null,
    notes     bigint not null,
    bytes     bigint not null,
    primary key (tenant_id, user_id)
);

-- How many of a person's notes have each tag.
create table note_tags (
    tenant_id uuid not null,
    user_id   uuid not null,
    tag       bytea not null,
    notes     bigint not null,
    primary key (tenant_id, user_id, tag)
);
create index on note_tags (tenant_id, user_id, notes desc, tag) where notes > 0;

-- The policy would hide the notes from their table's owner too. Nobody else sees the table without
-- it, or writes a note, until this has committed.
alter table notes no force row level security;
insert into note_totals
select tenant_id, user_id, count(*), sum(length(value)) from notes group by tenant_id, user_id;
insert into note_tags
select tenant_id, user_id, tag, count(*)
from notes, lateral (select distinct unnest(tags) as tag) own
group by tenant_id, user_id, tag;
alter table notes force row level security;

call isolate_by_tenant('note_totals');
call isolate_by_tenant('note_tags');
grant select, insert, update on note_totals to clew_app;
grant select, insert, update, delete on note_tags to clew_app;

-- Triggers keep both, so they are right whichever release writes a note. Each names the notes that
-- it counts `counted`.
create function count_notes_in() returns trigger
    language plpgsql
as $$
begin
    insert into note_totals as kept
    select tenant_id, user_id, count(*), sum(length(value)) from counted group by tenant_id, user_id
    on conflict (tenant_id, user_id) do update
    set notes = kept.notes + excluded.notes, bytes = kept.bytes + excluded.bytes;

    insert into note_tags as kept
    select tenant_id, user_id, tag, count(*)
    from counted, lateral (select distinct unnest(tags) as tag) own
    group by tenant_id, user_id, tag
    on conflict (tenant_id, user_id, tag) do update set notes = kept.notes + excluded.notes;
    return null;
end $$;

-- Adds no row, since its tenant may be in the middle of being erased. It goes key by key, so that no
-- plan reads all of a person's tags.
create function count_notes_out() returns trigger
    language plpgsql set enable_seqscan = off set jit = off
as $$
declare
    gone record;
begin
    for gone in
        select tenant_id, user_id, count(*) as notes, sum(length(value)) as bytes
        from counted group by tenant_id, user_id
    loop
        update note_totals set notes = notes - gone.notes, bytes = bytes - gone.bytes
        where tenant_id = gone.tenant_id and user_id = gone.user_id;
    end loop;

    for gone in
        select tenant_id, user_id, tag, count(*) as notes
        from counted, lateral (select distinct unnest(tags) as tag) own
        group by tenant_id, user_id, tag
    loop
        delete from note_tags
        where tenant_id = gone.tenant_id and user_id = gone.user_id and tag = gone.tag
          and notes <= gone.notes;
        update note_tags set notes = notes - gone.notes
        where tenant_id = gone.tenant_id and user_id = gone.user_id and tag = gone.tag;
    end loop;
    return null;
end $$;
revoke all on function count_notes_in, count_notes_out from public;

create trigger count_inserted after insert on notes referencing new table as counted
    execute function count_notes_in();
create trigger count_updated_in after update on notes referencing new table as counted
    execute function count_notes_in();
create trigger count_updated_out after update on notes referencing old table as counted
    execute function count_notes_out();
create trigger count_deleted after delete on notes referencing old table as counted
    execute function count_notes_out();
