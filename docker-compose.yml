# Offcut with its own Postgres, Redis and S3 store, to try on one machine. The passwords are examples, and
# ports are published on loopback only.
#
#   docker compose up --detach --wait --scale worker=3
#   docker compose exec api offcut env create prod --root s3://backups \
#       --option endpoint=http://s3:3900 --option region=us-east-1 --option allow_http=true
name: offcut

x-settings:
  - &s3-key GK00000000000000000000cafe
  - &s3-secret 0000000000000000000000000000000000000000000000000000000000c0ffee

x-often: &often
  interval: 5s
  timeout: 3s
  retries: 12

x-offcut: &offcut
  build: .
  environment:
    DATABASE_URL: postgres://offcut:example@postgres/offcut
    REDIS_URL: redis://:example@redis
    AWS_ACCESS_KEY_ID: *s3-key
    AWS_SECRET_ACCESS_KEY: *s3-secret

x-offcut-service: &offcut-service
  <<: *offcut
  restart: unless-stopped
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }
    s3: { condition: service_healthy }
  healthcheck:
    <<: *often
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/healthz"]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: offcut
      POSTGRES_PASSWORD: example
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      # Over TCP, since the image's set-up runs a temporary server on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=offcut]

  # Redis only delivers, and what it loses is sent again, so it saves nothing.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --requirepass, example, --save, ""]
    environment:
      REDISCLI_AUTH: example
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  s3:
    image: dxflrs/garage:v2.3.0
    restart: unless-stopped
    command: [/garage, server, --single-node, --default-bucket]
    environment:
      GARAGE_DEFAULT_BUCKET: backups
      GARAGE_DEFAULT_ACCESS_KEY: *s3-key
      GARAGE_DEFAULT_SECRET_KEY: *s3-secret
      GARAGE_RPC_SECRET: *s3-secret
    configs:
      - { source: garage, target: /etc/garage.toml }
    ports: ["127.0.0.1:3900:3900"]
    volumes: ["s3:/var/lib/garage"]
    healthcheck:
      <<: *often
      test: [CMD, /garage, bucket, info, backups]

  migrate:
    <<: *offcut
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  scheduler:
    <<: *offcut-service
    command: [scheduler, --listen, "0.0.0.0:8080"]

  # It publishes no port, so any number can run.
  worker:
    <<: *offcut-service
    command: [worker, --listen, "0.0.0.0:8080"]
    stop_grace_period: 1m

  api:
    <<: *offcut-service
    command: [serve, --listen, "0.0.0.0:8080"]
    ports: ["127.0.0.1:8080:8080"]
    stop_grace_period: 1m

configs:
  garage:
    content: |
      metadata_dir = "/var/lib/garage/meta"
      data_dir = "/var/lib/garage/data"
      db_engine = "sqlite"
      replication_factor = 1
      rpc_bind_addr = "127.0.0.1:3901"
      rpc_public_addr = "127.0.0.1:3901"

      [s3_api]
      s3_region = "us-east-1"
      api_bind_addr = "0.0.0.0:3900"

volumes:
  postgres:
  s3:
