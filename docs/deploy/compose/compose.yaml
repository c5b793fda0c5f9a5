# A whole deployment on one machine. ../README.md says how to start it.
name: rollcall

x-rollcall: &rollcall
  build: ../../..
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]

x-coordinator: &coordinator
  <<: *rollcall
  command: [coordinator, --database, "postgres://rollcall@postgres:5432/rollcall", --discovery, "redis://redis:6379/0"]
  environment:
    PGPASSWORD: &database-password ${DATABASE_PASSWORD:?put a random value in .env}
    ROLLCALL_API_SECRET: ${API_SECRET:?put a random value in .env}
    ROLLCALL_READ_TOKEN: &read-token ${READ_TOKEN:?put a random value in .env}
    ROLLCALL_TOKEN: *read-token # for `docker compose exec coordinator-1 rollcall workers`
  depends_on:
    postgres: {condition: service_healthy}

# No proxy stands behind these workers. Beside a real one, add --health-url.
x-worker: &worker
  <<: *rollcall
  environment:
    ROLLCALL_DISCOVERY: redis://redis:6379/0
    ROLLCALL_PORT_RANGE: 10205-10300
  healthcheck: {disable: true} # the image's check is a coordinator's

services:
  coordinator-1:
    <<: *coordinator
    ports: ["127.0.0.1:10200:10200"]
  coordinator-2:
    <<: *coordinator
    ports: ["127.0.0.1:10202:10200"]

  worker-1:
    <<: *worker
    command: [worker, --authority, worker-1, --hostname, worker-1]
  worker-2:
    <<: *worker
    command: [worker, --authority, worker-2, --hostname, worker-2]
  worker-3:
    <<: *worker
    command: [worker, --authority, worker-3, --hostname, worker-3]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rollcall
      POSTGRES_PASSWORD: *database-password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rollcall]
      interval: 2s
      start_period: 60s

  # It has no password, so its port is not published. Workers announce again if it restarts.
  redis:
    image: redis:7
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [read-token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

secrets:
  read-token: {environment: READ_TOKEN}

volumes:
  postgres:
  prometheus:
