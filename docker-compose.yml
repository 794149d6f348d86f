# The two passwords have no default. docs/operating/running.md has the line that writes them to .env.
name: rowtide

x-rowtide: &rowtide
  build: .
  restart: unless-stopped
  stop_grace_period: 40s
  environment:
    DATABASE_URL: postgresql://rowtide:${POSTGRES_PASSWORD:?see docs/operating/running.md}@postgres:5432/rowtide
    REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/operating/running.md}@redis:6379
    PORT: ${PORT:-8000}
    ROWTIDE_API_TOKEN: ${ROWTIDE_API_TOKEN:-}
    ROWTIDE_SECRET_KEY: ${ROWTIDE_SECRET_KEY:-}
    ROWTIDE_VIEWS_URL: ${ROWTIDE_VIEWS_URL:-}
  volumes:
    # Web and worker share the key that the first of them makes, and the files of local destinations.
    - home:/data
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  web:
    <<: *rowtide
    command: [web]
    ports:
      - 127.0.0.1:${PORT:-8000}:${PORT:-8000}
    healthcheck:
      # This passes only while a worker is up, so it is the worker's check too.
      test:
        - CMD
        - node
        - -e
        - fetch('http://127.0.0.1:' + process.env.PORT + '/api/public/v1/health').then(r => process.exit(r.ok ? 0:1))
      interval: 10s
      start_period: 30s

  worker:
    <<: *rowtide
    command: [worker]

  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    # Views are kept in a second database here, and each connection that reads one takes a slot.
    command:
      - postgres
      - --wal_level=logical
      - --max_replication_slots=300
      - --max_wal_senders=300
      - --max_connections=700
      - --max_slot_wal_keep_size=10GB
    # Docker's 64 MB is too little for the parallel joins that build a view.
    shm_size: 1gb
    environment:
      POSTGRES_USER: rowtide
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/operating/running.md}
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first, temporary server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=rowtide]
      interval: 2s
      retries: 30

  redis:
    image: redis:7.2-bookworm
    restart: unless-stopped
    # The queue is rebuilt from PostgreSQL, so Redis keeps nothing on disk.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/operating/running.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/operating/running.md}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      retries: 30

volumes:
  home:
  store:
