# See docs/how-to/deploy.md. Run ./make-env.sh first.
name: intakt

x-intakt: &intakt
  build: ../..
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  # With no sign-in provider the server listens on loopback alone, which a published port would not reach.
  network_mode: host
  read_only: true
  volumes:
    - ./project:/project:ro
    - /tmp
  env_file: .env
  environment:
    INTAKT_DATABASE_URL: postgresql://intakt:${DATABASE_PASSWORD:?run ./make-env.sh}@127.0.0.1:${DATABASE_PORT:-54320}/intakt
    INTAKT_ARCHIVE_URL: s3://intakt
    INTAKT_CREDENTIAL_KEY: ${INTAKT_CREDENTIAL_KEY:?run ./make-env.sh}
    AWS_ENDPOINT_URL: http://127.0.0.1:${MINIO_PORT:-9000}
    AWS_ACCESS_KEY_ID: intakt
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?run ./make-env.sh}
    AWS_REGION: us-east-1
    POSTGRES_PASSWORD: ""  # the superuser's is not for Intakt
  depends_on:
    postgres: {condition: service_healthy}
    minio: {condition: service_healthy}

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 512mb
    command: [postgres, -c, max_wal_size=4GB, -c, max_locks_per_transaction=256]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-env.sh}
      DATABASE_PASSWORD: ${DATABASE_PASSWORD}
    ports: ["127.0.0.1:${DATABASE_PORT:-54320}:5432"]
    volumes:
      - database:/var/lib/postgresql
      - ./role.sql:/docker-entrypoint-initdb.d/role.sql:ro
    healthcheck:
      # By TCP, on which the server that runs role.sql does not listen.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 1m

  minio:
    build: {context: ., dockerfile: minio.Dockerfile}
    restart: unless-stopped
    # A folder at the top of its drive is a bucket.
    command: [sh, -c, "mkdir -p intakt && exec minio server --quiet --address :9000 \"$$PWD\""]
    environment:
      MINIO_ROOT_USER: intakt
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:${MINIO_PORT:-9000}:9000"]
    volumes: ["archive:/home/mambauser/data"]
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/9000"]
      interval: 5s
      start_period: 1m

  server:
    <<: *intakt
    command: [serve, --port, "${SERVER_PORT:-8080}"]

  sources:
    <<: *intakt
    command: [run, --port, "${METRICS_PORT:-8081}"]

  worker:
    <<: *intakt
    command: [worker]
    deploy: {replicas: 2}

volumes:
  database:
  archive:
