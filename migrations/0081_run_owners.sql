-- A run can be given to another member, and one that has no person behind it goes to those who attend it.

-- Whose a run was before. A fork has those of the run that it comes from.
create table former_run_owners (
    tenant_id      uuid not null,
    execution_id   uuid not null,
    -- From 1, which is the member who started it.
    place          integer not null,
    user_id        uuid not null,
    -- What was presented in the history rows before this one may hold their notes and memory.
    private_before bigint not null,
    primary key (tenant_id, execution_id, place),
    foreign key (tenant_id, execution_id) references executions on delete cascade
);
call isolate_by_tenant('former_run_owners');
grant select, insert on former_run_owners to clew_app;

-- The one rule for who hears of a run that needs a person, has it in their inbox, and may act on it
-- there: its owner if that is a person who can, and otherwise the administrators.
create function attendants_of(tenant uuid, run uuid) returns setof uuid
    language sql stable
as $$
    with able as not materialized (
        select m.user_id, m.role from members m join people p on p.id = m.user_id
        where m.tenant_id = tenant and m.status = 'active' and m.role <> 'auditor'
          and p.email is not null
    ), owner as (
        select user_id from able
        where user_id = (select user_id from executions where (tenant_id, id) = (tenant, run))
    )
    select user_id from owner
    union
    select user_id from able where role in ('owner', 'admin') and not exists (select from owner)
$$;

-- For a write that has events, once its run has been written.
create or replace function enqueue_run_jobs(w step_write) returns void
    language plpgsql
as $$
declare
    gate constant gate_notice := (w.extras).gate;
begin
    -- All that a tenant with no webhook pays.
    if exists (select from webhooks where tenant_id = w.tenant_id) then
        insert into jobs (
            tenant_id, kind, receiver_id, execution_id, sequence, workflow_id, node_id, traceparent,
            end_node_id
        )
        select w.tenant_id, event, hook.id, run.id, w.read_version + 1, run.workflow_id, run.node_id,
               (w.extras).traceparent,
               case when event = 'run.completed' then (w.entry).path[cardinality((w.entry).path)] end
        from unnest((w.extras).events) as event
        join webhooks hook on hook.tenant_id = w.tenant_id and event = any (hook.events)
        join executions run on (run.tenant_id, run.id) = (w.tenant_id, w.execution_id);
    end if;

    if gate.notifies or gate.reminds_after_seconds is not null then
        insert into jobs (
            tenant_id, kind, receiver_id, execution_id, sequence, gate_label, traceparent, due_at
        )
        select w.tenant_id, notice.kind, attendant, w.execution_id, w.read_version + 1, gate.label,
               (w.extras).traceparent,
               -- Cut to a century: a time out of range would fail the step.
               now() + make_interval(secs => least(notice.delay, 3155760000))
        from attendants_of(w.tenant_id, w.execution_id) attendant, (values
            ('gate.notice', case when gate.notifies then 0 end),
            ('gate.reminder', gate.reminds_after_seconds)
        ) as notice (kind, delay)
        where notice.delay is not null;
    end if;
end $$;

-- As before, but a transfer lets nobody decide who could not: the starter stays the starter, and
-- `not_starter` bars everybody whose run it has been.
create or replace function approvers_of(hold holds)
    returns table (user_id uuid, handle text, is_starter boolean)
    language sql stable
as $$
    select m.user_id, m.handle, m.user_id = owners[1]
    from executions run
    cross join array_append(array(
        select f.user_id from former_run_owners f
        where (f.tenant_id, f.execution_id) = (run.tenant_id, run.id) order by place
    ), run.user_id) as owners
    join members m on m.tenant_id = run.tenant_id
    join people p on p.id = m.user_id
    where (run.tenant_id, run.id) = (hold.tenant_id, hold.execution_id)
      and m.status = 'active' and m.role <> 'auditor' and p.email is not null
      and not (hold.not_starter and m.user_id = any (owners))
      and case when cardinality(hold.approvers) = 0
          then m.user_id = owners[1] or m.role in ('owner', 'admin')
          else hold.approvers && array[
              m.handle, lower(p.email), 'role:member', 'role:' || m.role,
              case when m.role = 'owner' then 'role:admin' end
          ]
      end
$$;
