# docs/guides/compose.md has the command that makes .env, and says what has been tried.
name: tagdrift

x-service: &service
  restart: unless-stopped
  init: true
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging: { driver: local }

x-app: &app
  <<: *service
  build: .

# The services that work on the workspace. Any TAGDRIFT_ variable may go in .env.settings.
x-worker: &worker
  <<: *app
  env_file: [{ path: .env.settings, required: false }]

x-workspace: &workspace
  TAGDRIFT_WORKSPACE: /data/workspace
  HF_HOME: /data/models
  NUMBA_CACHE_DIR: /data/models/numba # or each new container would compile the ranker again

# Docker passes on the host's proxy, and urllib would send even 127.0.0.1 there.
x-get: &get import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 3m

services:
  postgres:
    <<: *service
    image: postgres:15
    user: postgres
    environment:
      POSTGRES_USER: tagdrift
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?make .env as docs/guides/compose.md shows}
      POSTGRES_DB: prefect
    configs:
      - { source: databases, target: /docker-entrypoint-initdb.d/databases.sql }
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, tagdrift, --dbname, mlflow]

  prefect:
    <<: *app
    command: [python, -m, tagdrift.service.hosting, prefect, --host, 0.0.0.0, --port, "4200"]
    environment:
      TAGDRIFT_UP__PASSWORD: ${UI_PASSWORD:?make .env as docs/guides/compose.md shows}
      PREFECT_HOME: /data/prefect
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /data/prefect/ui
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://tagdrift:${DATABASE_PASSWORD}@postgres:5432/prefect
    ports: ["127.0.0.1:${PREFECT_PORT:-4200}:4200"]
    volumes: ["prefect:/data/prefect"]
    depends_on: { postgres: { condition: service_healthy } }
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, *get, "http://127.0.0.1:4200/api/health"]

  mlflow:
    <<: *service
    build: { context: ., dockerfile: mlflow/Dockerfile }
    command: [python, -m, tagdrift.service.hosting, mlflow, --host, 0.0.0.0, --port, "5000"]
    environment:
      TAGDRIFT_UP__PASSWORD: ${UI_PASSWORD}
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://tagdrift:${DATABASE_PASSWORD}@postgres:5432/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: /data/artifacts
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:5000"]
    volumes: ["artifacts:/data/artifacts"]
    depends_on: { postgres: { condition: service_healthy } }
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, *get, "http://127.0.0.1:5000/health"]

  runner:
    <<: *worker
    command: [tagdrift, runner]
    runtime: ${RUNNER_RUNTIME:-} # nvidia, for a GPU
    environment:
      <<: *workspace
      TAGDRIFT_PREFECT__API_URL: http://prefect:4200/api
      TAGDRIFT_PREFECT__UI_URL: http://127.0.0.1:${PREFECT_PORT:-4200}
      TAGDRIFT_MLFLOW__TRACKING_URI: http://mlflow:5000
      TAGDRIFT_MLFLOW__UI_URL: http://127.0.0.1:${MLFLOW_PORT:-5000}
      PREFECT_API_AUTH_STRING: tagdrift:${UI_PASSWORD}
      MLFLOW_TRACKING_USERNAME: tagdrift
      MLFLOW_TRACKING_PASSWORD: ${UI_PASSWORD}
      no_proxy: prefect,mlflow # tagdrift adds loopback, and the host's NO_PROXY
      NVIDIA_VISIBLE_DEVICES: all
      NVIDIA_DRIVER_CAPABILITIES: compute,utility
    volumes:
      - workspace:/data/workspace
      - models:/data/models
      - backups:/data/backups
      - ${INBOX:-./inbox}:/data/workspace/inbox:ro
    depends_on:
      prefect: { condition: service_healthy }
      mlflow: { condition: service_started } # weeks are built without it, and it is caught up
    healthcheck:
      <<: *patience
      test: [CMD-SHELL, "find /data/workspace/state/runner.heartbeat -mmin -1 | grep -q ."]

  api:
    <<: *worker
    build: { context: ., target: "${API_TARGET:-serving}" } # whole, for an encoder that does not export
    command: [tagdrift, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *workspace
      TAGDRIFT_DEVICE: cpu # only the runner has the GPU
      TAGDRIFT_API__TOKEN: ${API_TOKEN:?make .env as docs/guides/compose.md shows}
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]
    volumes: ["workspace:/data/workspace", "models:/data/models", "backups:/data/backups"] # it writes live posts and queued erasures
    depends_on: { runner: { condition: service_healthy } } # which makes the workspace
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, *get, "http://127.0.0.1:8000/health"]

  collector:
    <<: *worker
    profiles: [collect]
    command: [tagdrift, collect]
    environment: *workspace
    volumes: ["workspace:/data/workspace", "models:/data/models", "backups:/data/backups"] # restores go through it
    depends_on: { runner: { condition: service_healthy } }

configs:
  databases:
    content: CREATE DATABASE mlflow;

volumes:
  postgres:
  prefect:
  artifacts:
  workspace:
  models:
  backups:
