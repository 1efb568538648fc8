package mailbox

// Outstanding is SQL for the IDs of the Triggers that some agent has yet to read or to deal with.
const Outstanding = `(SELECT trigger_id FROM mailbox WHERE pending
	UNION ALL SELECT m.trigger_id FROM agents a CROSS JOIN mailbox m WHERE a.last_seq > a.read_seq AND m.agent_id = a.id AND m.seq > a.read_seq)`
