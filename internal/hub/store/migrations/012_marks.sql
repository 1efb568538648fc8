-- +goose Up

-- Second-hand words were written by an agent that had read outside content: a
-- Trigger's, a Thread's title, a Worker's task, a schedule's text.
ALTER TABLE triggers ADD COLUMN second_hand BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE threads ADD COLUMN second_hand BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workers ADD COLUMN second_hand BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE schedules ADD COLUMN second_hand BOOLEAN NOT NULL DEFAULT FALSE;

-- The job's runner says that it could read outside content.
ALTER TABLE jobs ADD COLUMN outside BOOLEAN NOT NULL DEFAULT FALSE;

-- What is stored already does not say when a Worker was marked, so all that a
-- marked Worker wrote counts. So does what the Router decided while exposed.
CREATE TEMPORARY TABLE exposed_decisions AS
    SELECT d.trigger_id, d.action, d.worker_id FROM decisions d JOIN steps s ON s.id = d.step_id
    WHERE EXISTS (SELECT 1 FROM outside_reads o WHERE o.agent_id = s.agent_id AND o.step_seq <= s.seq
        AND o.step_seq >= (SELECT MIN(seq) FROM steps WHERE conversation_id = s.conversation_id) - 8);

UPDATE workers SET second_hand = TRUE WHERE id IN (SELECT worker_id FROM exposed_decisions WHERE action = 'start');
UPDATE workers SET outside = TRUE WHERE id IN (SELECT worker_id FROM exposed_decisions WHERE action = 'attach');
UPDATE threads SET second_hand = TRUE WHERE branch IN (SELECT 'earshot/' || id FROM workers WHERE outside);
UPDATE schedules SET second_hand = TRUE WHERE worker_id IN (SELECT id FROM workers WHERE outside)
    OR worker_id = '' AND origin IN (SELECT trigger_id FROM exposed_decisions);
UPDATE triggers SET second_hand = TRUE WHERE author IN (SELECT id FROM workers WHERE outside);
UPDATE triggers SET second_hand = TRUE WHERE source = 'earshot' AND id IN (
    SELECT l.from_id FROM exposed_decisions d JOIN links l ON l.to_id = d.trigger_id AND l.relation = 'answers'
    UNION SELECT l.from_id FROM workers w JOIN jobs j ON j.worker_id = w.id JOIN links l ON l.to_id = j.id AND l.relation = 'ends' WHERE w.outside);
UPDATE triggers SET second_hand = TRUE WHERE id IN (SELECT last_trigger FROM schedules WHERE second_hand);

DROP TABLE exposed_decisions;
