ALTER TABLE workers
    ADD created_at timestamptz NOT NULL DEFAULT now(),
    ADD updated_at timestamptz NOT NULL DEFAULT now(),
    ADD wildcard_traffic_port integer,
    ADD status varchar(64) NOT NULL DEFAULT 'ALIVE',
    ADD traefik_last_used_marker_path varchar(1024),
    ADD tls_listen boolean NOT NULL DEFAULT false,
    ADD tls_advertised boolean NOT NULL DEFAULT false;

ALTER TABLE worker_app_filters ALTER worker SET DEFAULT gen_random_uuid();

ALTER TABLE circuits
    ADD created_at timestamptz NOT NULL DEFAULT now(),
    ADD updated_at timestamptz NOT NULL DEFAULT now(),
    ADD runtime_variant varchar(64);
