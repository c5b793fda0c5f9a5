-- The PostgreSQL file of the same name describes these.
ALTER TABLE rollcall_log ADD COLUMN forced_by text NOT NULL DEFAULT '';

ALTER TABLE rollcall_workers ADD COLUMN labels text;
ALTER TABLE rollcall_workers ADD COLUMN version text;
ALTER TABLE rollcall_workers ADD COLUMN archived_at text;
ALTER TABLE rollcall_workers ADD COLUMN cordon_actor text;
ALTER TABLE rollcall_workers ADD COLUMN cordon_at text;
ALTER TABLE rollcall_workers ADD COLUMN former_domain text;
ALTER TABLE rollcall_workers ADD COLUMN former_domain_from text;
ALTER TABLE rollcall_workers ADD COLUMN former_domain_until text;

ALTER TABLE rollcall_events ADD COLUMN actor text NOT NULL DEFAULT '';
