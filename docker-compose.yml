# Skein with each service in its own container. See docs/deployment.md.
#
#   docker compose up --build --wait
#   COMPOSE_PROFILES=cluster docker compose up --build --wait   # adds Temporal and more runners
name: skein

x-environment: &environment
  QWEN_SERVER_TOKEN: ${QWEN_SERVER_TOKEN:?set it to the output of openssl rand -hex 24}
  SKEIN_HOST: 0.0.0.0
  SKEIN_PORT: "4170"
  SKEIN_HOME: /home/skein/state
  SKEIN_CONFIG_ADDRESS: config:4170
  SKEIN_RUNNER_ADDRESS: runner:4170
  SKEIN_TRIGGERS_ADDRESS: triggers:4170
  SKEIN_SESSION_ADDRESS: session:4170
  SKEIN_PROJECTION_ADDRESS: projection:4170
  # Passed on if set. See docs/operations.md.
  SKEIN_METRICS_ADDRESS:
  SKEIN_LOG_FORMAT:
  SKEIN_LOG_LEVEL:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_PROTOCOL:
  OTEL_EXPORTER_OTLP_HEADERS:

x-store: &store
  SKEIN_DATABASE_URL: postgres://skein:${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 24}@postgres:5432/skein?sslmode=disable
  # Each replica tells the others its own container's address.
  SKEIN_ADVERTISE_ADDRESS: auto

x-service: &service
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args:
      UID: ${SKEIN_UID:-1000}
      GID: ${SKEIN_GID:-1000}
  environment: *environment
  # Reaps what agents' commands leave behind.
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, skein, serve, --check]
    interval: 5s
    timeout: 5s
    start_period: 30s

x-volumes: &volumes
  # User settings, trust and worktrees.
  - home:/home/skein
  - type: bind
    source: ${SKEIN_WORKSPACE:?set it to the folder that agents should work in}
    target: /workspace

x-runner: &runner
  <<: *service
  command: [serve, runner]
  environment:
    <<: [*environment, *store]
    SKEIN_TEMPORAL_ADDRESS: ${SKEIN_TEMPORAL_ADDRESS:-${COMPOSE_PROFILES:+temporal:7233}}
    SKEIN_TEMPORAL_NAMESPACE: ${SKEIN_TEMPORAL_NAMESPACE:-default}
    SKEIN_RUNNER_CAPACITY: ${SKEIN_RUNNER_CAPACITY:-64}
  volumes: *volumes
  # Agents get 30 seconds to finish their turn.
  stop_grace_period: 45s
  depends_on:
    postgres: {condition: service_healthy}

services:
  gateway:
    <<: *service
    command: [serve, gateway, --workspace, /workspace]
    ports: ["127.0.0.1:${SKEIN_PORT:-4170}:4170"]

  config:
    <<: *service
    command: [serve, config]
    # Settings come from this environment, and so does that of agents' commands. A name with no value is passed on if it is set.
    environment:
      <<: *environment
      OPENAI_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_MODEL:
      ANTHROPIC_BASE_URL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_MODEL:
      QWEN_CODE_MAX_WORKFLOW_AGENTS:
      QWEN_CODE_MAX_WORKFLOW_CONCURRENCY:
    volumes: *volumes

  runner: *runner

  triggers:
    <<: *service
    command: [serve, triggers]
    environment:
      <<: [*environment, *store]
      # Where the links in notices lead.
      SKEIN_PUBLIC_URL: ${SKEIN_PUBLIC_URL:-http://localhost:${SKEIN_PORT:-4170}}
    # A notice's command runs in the home folder.
    volumes: ["home:/home/skein"]
    depends_on:
      postgres: {condition: service_healthy}

  session:
    <<: *service
    command: [serve, session]
    environment:
      <<: [*environment, *store]
    volumes: *volumes
    depends_on:
      postgres: {condition: service_healthy}

  projection:
    <<: *service
    command: [serve, projection]

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: skein
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 24}
    # A service with a store opens up to 16.
    command: [postgres, -c, max_connections=300]
    volumes: ["postgres:/var/lib/postgresql"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, skein]
      interval: 2s
      start_period: 30s

  more-runners:
    <<: *runner
    profiles: [cluster]
    deploy:
      replicas: ${SKEIN_MORE_RUNNERS:-2}
    networks:
      default:
        aliases: [runner]

  # Temporal's development server, which suits one machine. It holds only ids.
  temporal:
    profiles: [cluster]
    image: temporalio/temporal:1.7.0
    command: >-
      server start-dev --headless --ip 0.0.0.0 --port 7233 --db-filename /home/temporal/temporal.db
      --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=NORMAL
      --dynamic-config-value system.enableActivityEagerExecution=true
      --dynamic-config-value matching.numTaskqueueReadPartitions=1
      --dynamic-config-value matching.numTaskqueueWritePartitions=1
    volumes: ["temporal:/home/temporal"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, temporal, operator, cluster, health, --address, "127.0.0.1:7233"]
      interval: 5s
      start_period: 30s

volumes:
  home:
  postgres:
  temporal:
