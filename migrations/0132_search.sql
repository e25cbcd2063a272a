-- So that a search reads only the runs that have a note. An ordinary step leaves that alone.
create index on executions (tenant_id) where folded_note is not null;
