ALTER TYPE proxyprotocol ADD VALUE 'PREOPEN';
ALTER TYPE proxyprotocol ADD VALUE 'VNC';
ALTER TYPE proxyprotocol ADD VALUE 'RDP';

ALTER TABLE workers
    ADD tls_listen boolean NOT NULL,
    ADD tls_advertised boolean NOT NULL,
    ADD wildcard_traffic_port integer,
    ADD traefik_last_used_marker_path varchar(1024),
    ADD created_at timestamptz DEFAULT now(),
    ADD updated_at timestamptz DEFAULT now(),
    ADD status varchar(64) NOT NULL;

ALTER TABLE circuits
    ADD runtime_variant varchar(64),
    ADD created_at timestamptz DEFAULT now(),
    ADD updated_at timestamptz DEFAULT now();
