# POSTGRES_PASSWORD=... docker compose up --scale worker=2
x-sibyl: &sibyl
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  # The generated keys and the plugins, which every process must share.
  volumes: [data:/data]
  # Every other setting, such as SIBYL_URL or SIBYL_CHECKS.
  env_file: [{path: sibyl.env, required: false}]
  environment:
    DATABASE_URL: postgresql://sibyl@postgres/sibyl
    PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for PostgreSQL}
    REDIS_URL: redis://redis

services:
  web:
    <<: *sibyl
    command: sibyl serve --host 0.0.0.0 --web-only
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 5s
      start_period: 60s
    depends_on:
      postgres: {condition: service_healthy}

  # The web process migrates the database, so these wait for it.
  worker:
    <<: *sibyl
    command: celery -A sibyl worker
    depends_on: &after-web
      web: {condition: service_healthy}
      redis: {condition: service_started}

  beat:
    <<: *sibyl
    command: celery -A sibyl beat
    depends_on: *after-web

  postgres:
    image: postgres:15
    restart: unless-stopped
    command: postgres -c max_connections=300
    volumes: [postgres:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: sibyl
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for PostgreSQL}
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username sibyl
      interval: 2s
      retries: 30

  # It carries only the tracker's ticks, so it stores nothing.
  redis:
    image: redis:7
    restart: unless-stopped
    command: redis-server --save ""

volumes:
  data:
  postgres:
