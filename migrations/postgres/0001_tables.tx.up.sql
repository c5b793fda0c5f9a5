{{if not .Attach}}
-- These types and two tables have Backend.AI's names and columns.
CREATE TYPE appmode AS ENUM ('INTERACTIVE', 'INFERENCE');
CREATE TYPE frontendmode AS ENUM ('WILDCARD_DOMAIN', 'PORT');
CREATE TYPE proxyprotocol AS ENUM ('HTTP', 'GRPC', 'HTTP2', 'TCP', 'PREOPEN', 'VNC', 'RDP');

CREATE TABLE workers (
    id                            uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    authority                     varchar(255) NOT NULL UNIQUE,
    frontend_mode                 frontendmode NOT NULL,
    protocol                      proxyprotocol NOT NULL,
    hostname                      varchar(1024) NOT NULL,
    tls_listen                    boolean NOT NULL,
    tls_advertised                boolean NOT NULL,
    api_port                      integer NOT NULL,
    available_slots               integer NOT NULL,
    occupied_slots                integer NOT NULL,
    port_range                    integer[],
    wildcard_domain               varchar(1024),
    wildcard_traffic_port         integer,
    nodes                         integer NOT NULL,
    accepted_traffics             appmode[] NOT NULL,
    filtered_apps_only            boolean NOT NULL,
    traefik_last_used_marker_path varchar(1024),
    created_at                    timestamptz DEFAULT now(),
    updated_at                    timestamptz DEFAULT now(),
    status                        varchar(64) NOT NULL
);

CREATE TABLE worker_app_filters (
    id             uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    property_name  varchar(96) NOT NULL,
    property_value varchar(1024) NOT NULL,
    worker         uuid NOT NULL REFERENCES workers (id),
    UNIQUE (worker, property_name, property_value)
);
{{end}}

-- One row, which every update locks.
CREATE TABLE rollcall_log (
    name           text NOT NULL,
    attached       boolean NOT NULL,
    head           bigint NOT NULL DEFAULT 0,
    pruned         bigint NOT NULL DEFAULT 0,
    epoch          bigint NOT NULL DEFAULT 0,
    report_version bigint NOT NULL DEFAULT 0,
    refresh_ticket bigint NOT NULL DEFAULT 0,
    force_ticket   bigint NOT NULL DEFAULT 0
);
INSERT INTO rollcall_log (name, attached) VALUES (left(md5(gen_random_uuid()::text), 12), {{.Attach}});

-- The document is the worker. The other columns serve filters, order and drift.
CREATE TABLE rollcall_workers (
    authority         text COLLATE "C" PRIMARY KEY,
    id                uuid NOT NULL,
    created_at        timestamptz NOT NULL,
    status_changed_at timestamptz NOT NULL,
    cordon_expires_at timestamptz,
    host_hash         bigint, -- set while the worker is ALIVE and has a port range
    port_start        integer NOT NULL,
    port_end          integer NOT NULL,
    slots             bigint NOT NULL,
    nodes             integer NOT NULL,
    source_bits       smallint NOT NULL,
    traffic_bits      smallint NOT NULL,
    cordoned          boolean NOT NULL,
    mirrored          boolean NOT NULL,
    status            text COLLATE "C" NOT NULL,
    protocol          text NOT NULL,
    frontend_mode     text NOT NULL,
    hostname          text COLLATE "C" NOT NULL,
    folded_authority  text NOT NULL,
    folded_hostname   text NOT NULL,
    imprint           text NOT NULL,
    document          text NOT NULL
);
CREATE INDEX rollcall_workers_id ON rollcall_workers (id);
CREATE INDEX rollcall_workers_ports ON rollcall_workers (host_hash, port_start, port_end) WHERE host_hash IS NOT NULL;
CREATE INDEX rollcall_workers_cordons ON rollcall_workers (cordon_expires_at) WHERE cordon_expires_at IS NOT NULL;

-- Only direct instances have heard_at, so a heartbeat of any other touches no index.
CREATE TABLE rollcall_instances (
    authority   text COLLATE "C" NOT NULL,
    backend     text COLLATE "C" NOT NULL,
    instance_id text COLLATE "C" NOT NULL,
    seen_at     timestamptz,
    heard_at    timestamptz,
    PRIMARY KEY (authority, backend, instance_id)
) WITH (fillfactor = 70);
CREATE INDEX rollcall_instances_direct ON rollcall_instances (heard_at) WHERE heard_at IS NOT NULL;

CREATE TABLE rollcall_events (
    seq         bigint PRIMARY KEY,
    at          timestamptz NOT NULL,
    worker_id   uuid NOT NULL,
    authority   text COLLATE "C" NOT NULL,
    kind        text NOT NULL,
    from_status text NOT NULL,
    to_status   text NOT NULL,
    reason      text NOT NULL,
    source      text NOT NULL,
    fields      text NOT NULL,
    note        text NOT NULL
);
CREATE INDEX rollcall_events_authority ON rollcall_events (authority, seq);

CREATE TABLE rollcall_backends (
    backend     text PRIMARY KEY,
    identity    text NOT NULL,
    revision    bigint NOT NULL,
    failing     boolean NOT NULL,
    hold_until  timestamptz,
    hold_reason text NOT NULL
);

CREATE TABLE rollcall_stale_records (
    backend     text NOT NULL,
    instance_id text NOT NULL,
    beat        bigint NOT NULL,
    PRIMARY KEY (backend, instance_id)
);

CREATE TABLE rollcall_sinks (
    name text PRIMARY KEY,
    log  text NOT NULL,
    seq  bigint NOT NULL
);

-- One row.
CREATE TABLE rollcall_report (document text NOT NULL);
INSERT INTO rollcall_report (document) VALUES ('{}');
