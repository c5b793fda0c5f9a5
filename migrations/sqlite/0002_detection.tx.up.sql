-- The PostgreSQL file of the same name describes these.
ALTER TABLE rollcall_workers ADD COLUMN losses text;
ALTER TABLE rollcall_workers ADD COLUMN probes text;
ALTER TABLE rollcall_workers ADD COLUMN unexpected_at text;

ALTER TABLE rollcall_events ADD COLUMN unexpected boolean NOT NULL DEFAULT false;
