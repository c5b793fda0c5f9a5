-- The order is that in which a running leader locks the tables.
ALTER TABLE rollcall_log ADD COLUMN forced_by text NOT NULL DEFAULT '';

ALTER TABLE rollcall_workers
    ADD COLUMN labels              text,
    ADD COLUMN version             text,
    ADD COLUMN archived_at         timestamptz, -- equals status_changed_at while the worker is archived
    ADD COLUMN cordon_actor        text,
    ADD COLUMN cordon_at           timestamptz, -- which cordon the actor set
    ADD COLUMN former_domain       text,
    ADD COLUMN former_domain_from  timestamptz,
    ADD COLUMN former_domain_until timestamptz;

ALTER TABLE rollcall_events ADD COLUMN actor text NOT NULL DEFAULT '';
