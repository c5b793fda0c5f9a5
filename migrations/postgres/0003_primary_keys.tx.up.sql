-- A table in a publication cannot be updated without a primary key.
-- The order is that in which a running leader locks them.
ALTER TABLE rollcall_report ADD COLUMN id integer PRIMARY KEY DEFAULT 1;
ALTER TABLE rollcall_log ADD COLUMN id integer PRIMARY KEY DEFAULT 1;
