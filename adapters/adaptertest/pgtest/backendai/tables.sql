-- What both shapes share. models.sql or migrations.sql completes it.
CREATE TYPE appmode AS ENUM ('INTERACTIVE', 'INFERENCE');
CREATE TYPE frontendmode AS ENUM ('WILDCARD_DOMAIN', 'PORT');
CREATE TYPE proxyprotocol AS ENUM ('HTTP', 'GRPC', 'HTTP2', 'TCP');

CREATE TABLE workers (
    id                 uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    authority          varchar(255) NOT NULL UNIQUE,
    frontend_mode      frontendmode NOT NULL,
    protocol           proxyprotocol NOT NULL,
    hostname           varchar(1024) NOT NULL,
    api_port           integer NOT NULL,
    available_slots    integer NOT NULL,
    occupied_slots     integer NOT NULL,
    port_range         integer[],
    wildcard_domain    varchar(1024),
    nodes              integer NOT NULL,
    accepted_traffics  appmode[] NOT NULL,
    filtered_apps_only boolean NOT NULL
);

CREATE TABLE worker_app_filters (
    id             uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    property_name  varchar(96) NOT NULL,
    property_value varchar(1024) NOT NULL,
    worker         uuid NOT NULL REFERENCES workers,
    UNIQUE (worker, property_name, property_value)
);

CREATE TABLE circuits (
    id                 uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    app                varchar(255),
    protocol           proxyprotocol NOT NULL,
    worker             uuid NOT NULL REFERENCES workers,
    app_mode           appmode NOT NULL,
    frontend_mode      frontendmode NOT NULL,
    port               integer,
    subdomain          varchar(255),
    envs               jsonb,
    arguments          varchar(1000),
    open_to_public     boolean NOT NULL,
    allowed_client_ips varchar(255),
    user_id            uuid,
    endpoint_id        uuid,
    session_ids        uuid[] NOT NULL,
    route_info         jsonb NOT NULL
);
