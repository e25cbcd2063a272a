-- A step that a person answered in the console has the `entry` `answer`. No earlier row has the mark
-- in its fingerprint, so what seals cover stays the same. The difference is made here, and not in a
-- program, so that two releases that run side by side seal the same lines.
create or replace view audit_records with (security_invoker = true) as
select tenant_id, written_in, id, 0::bigint as sequence, at, kind, outcome, user_id, credential_id,
       address, subject_id, detail, false as is_history, null::text as entry, null::text as node_id,
       null::text as next_node_id, null::uuid as attempt_id, null::bytea as payload,
       200::bigint + coalesce(octet_length(detail), 0) as bytes
from audit_events
union all
select tenant_id, written_in, execution_id, sequence, at,
       case
           when outcome = 'refused' and (kind = 'unlock' or input = '{"pin":"[redacted]"}')
               then 'lock:attempt_fail'
           when kind = 'start' then 'execution:start'
           when outcome <> 'unknown' and kind in (
               'approve', 'return', 'check', 'attest', 'timeout', 'signal', 'resume', 'migrate', 'fork'
           ) then 'execution:' || kind
           when outcome in ('refused', 'unknown') then 'execution:step_attempt'
           when outcome = 'failed' then 'execution:step_fail'
           when kind in ('step', 'teleport') and next_attempt_id is null then 'execution:complete'
           when kind in ('step', 'teleport') then 'execution:step'
           when kind = 'claim' then 'execution:claim'
           when kind in ('stop', 'cancel') then 'execution:cancel'
           when kind = 'read' then 'context:read'
           when kind in ('decision', 'limit', 'grant') then 'context:' || kind
           when kind = 'recover' then 'execution:recover'
           when kind = 'lock' then 'lock:create'
           when kind = 'unlock' then 'lock:unlock'
           else 'execution:update_context'
       end,
       case
           when outcome = 'accepted' then 'ok'
           when outcome = 'refused' and (kind = 'unlock' or input = '{"pin":"[redacted]"}')
               then 'WRONG_PIN'
           when outcome = 'refused' then 'INVALID_INPUT'
           when outcome = 'failed' then 'NODE_FAILED'
           when outcome = 'unknown' then 'ATTEMPT_OUTCOME_UNKNOWN'
           else outcome
       end,
       user_id, credential_id, address, execution_id, null, true,
       case when kind = 'step' and substring(fingerprint from 33) = 'person' then 'answer' else kind end,
       node_id, next_node_id, attempt_id,
       -- The rest of the row. It may be megabytes, so it is hashed where it lies.
       sha256(record_send(row(
           presented_in, fingerprint, input, errors, path, next_attempt_id, receipt,
           directive_start, directive_end, trailer_start, provenance, terms
       ))),
       300::bigint + coalesce(length(input), 0) + coalesce(length(errors), 0)
           + coalesce(length(receipt), 0) + coalesce(length(provenance), 0)
from history;
