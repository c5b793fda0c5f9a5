-- Columns, since a coordinator of release 1 drops the document's unknown keys.
ALTER TABLE rollcall_workers
    ADD COLUMN losses        text,
    ADD COLUMN probes        text,
    ADD COLUMN unexpected_at timestamptz; -- equals status_changed_at while the loss is unexpected

ALTER TABLE rollcall_events ADD COLUMN unexpected boolean NOT NULL DEFAULT false;
