INSERT INTO workers (
    id, authority, status, nodes, hostname, api_port, protocol, frontend_mode, tls_listen, tls_advertised,
    port_range, wildcard_domain, wildcard_traffic_port, available_slots, occupied_slots, accepted_traffics, filtered_apps_only
) VALUES
    ('10000000-0000-4000-8000-000000000001', 'stock-port', 'ALIVE', 1, 'stock1.example.org', 10201, 'HTTP', 'PORT', false, false,
     '{10205,10208}', NULL, NULL, 4, 1, '{INFERENCE,INTERACTIVE}', false),
    ('10000000-0000-4000-8000-000000000002', 'stock-wildcard', 'ALIVE', 1, 'stock2.example.org', 10201, 'HTTP', 'WILDCARD_DOMAIN', false, true,
     NULL, '.apps.example.org', 443, -1, 1, '{INFERENCE}', true),
    ('10000000-0000-4000-8000-000000000003', 'stock-lost', 'LOST', 0, 'stock3.example.org', 10201, 'TCP', 'PORT', false, false,
     '{10500,10509}', NULL, NULL, 10, 0, '{INTERACTIVE}', false);

INSERT INTO worker_app_filters (worker, property_name, property_value)
VALUES ('10000000-0000-4000-8000-000000000002', 'session.domain_name', 'lab');

INSERT INTO circuits (
    id, worker, app, protocol, app_mode, frontend_mode, port, subdomain, envs, open_to_public, allowed_client_ips,
    user_id, endpoint_id, runtime_variant, session_ids, route_info, created_at, updated_at
) VALUES
    ('20000000-0000-4000-8000-000000000001', '10000000-0000-4000-8000-000000000001', 'notebook', 'HTTP', 'INTERACTIVE', 'PORT',
     10206, NULL, '{}', false, NULL, '30000000-0000-4000-8000-000000000001', NULL, NULL, '{40000000-0000-4000-8000-000000000001}',
     '[{"session_id": "40000000-0000-4000-8000-000000000001", "session_name": null, "route_id": null,
        "kernel_host": "192.0.2.10", "kernel_port": 30001, "protocol": "http", "traffic_ratio": 1.0}]',
     '2026-01-02 03:04:05+00', '2026-01-02 03:04:05+00'),
    ('20000000-0000-4000-8000-000000000002', '10000000-0000-4000-8000-000000000002', '', 'HTTP', 'INFERENCE', 'WILDCARD_DOMAIN',
     NULL, 'chat', '{}', true, '198.51.100.0/24', '30000000-0000-4000-8000-000000000001', '50000000-0000-4000-8000-000000000001',
     'custom', '{40000000-0000-4000-8000-000000000002}',
     '[{"session_id": "40000000-0000-4000-8000-000000000002", "session_name": "chat-0", "route_id": "60000000-0000-4000-8000-000000000001",
        "kernel_host": "192.0.2.11", "kernel_port": 30002, "protocol": "http", "traffic_ratio": 1.0}]',
     '2026-01-01 03:04:05+00', '2026-01-01 03:04:05+00');
