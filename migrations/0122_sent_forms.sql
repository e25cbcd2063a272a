-- A console form acts once, however often a browser sends it.

create table sent_forms (
    tenant_id uuid not null,
    -- Of the whole form, with the random name of its page, so it gives away nothing that was typed.
    form_hash bytea not null,
    sent_at   timestamptz not null default now(),
    is_done   boolean not null default false,
    -- The page that the browser was sent on to, if any.
    led_to    text,
    primary key (tenant_id, form_hash)
);
create index on sent_forms (tenant_id, sent_at);
call isolate_by_tenant('sent_forms');
grant select, insert, update, delete on sent_forms to clew_app;

-- Signing in to one more organization moves the others to the new cookie.
grant update (secret_hash) on sign_ins to clew_app;
