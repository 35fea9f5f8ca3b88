# docker compose up -d --scale processor=4
# docker compose run --rm discoverer
#
# Set NATS_PASSWORD, and MIGRATION_DIR to the folder with your jetferry.yaml, in .env beside this
# file. The variables that your definition uses go there too. See docs/deploy.md.
name: jetferry

x-jetferry: &jetferry
  # Of the services that `up` starts, only one has `build`, so that the image is built once.
  image: jetferry:local
  pull_policy: never
  env_file:
    - {path: .env, required: false}
  environment:
    NATS_URL: nats://nats:4222
    NATS_USER: jetferry
    NATS_PASSWORD: ${NATS_PASSWORD:-example-password}
    JETFERRY_CONFIG: /migration/jetferry.yaml
    # Where the example writes.
    OUT: /data
  volumes:
    - ${MIGRATION_DIR:-../examples/authors}:/migration:ro
    - records:/data
  depends_on:
    nats: {condition: service_healthy}
  cap_drop: [ALL]
  # A service settles what is in flight, and gives up after 25 s.
  stop_grace_period: 30s

x-service: &service
  <<: *jetferry
  healthcheck:
    test: [CMD, jetferry, probe, "http://127.0.0.1:9090/readyz"]
    interval: 5s
    start_period: 10s

services:
  nats:
    image: nats:2.15-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    environment:
      # The inner quotes make NATS read any password as text.
      PASSWORD: "'${NATS_PASSWORD:-example-password}'"
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - nats:/data
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

  processor:
    <<: *service
    build: ..
    command: [processor, --listen, "0.0.0.0:9090", --log-format, json]
    restart: unless-stopped

  rollbacker:
    <<: *service
    command: [rollbacker, --listen, "0.0.0.0:9090", --log-format, json]
    restart: unless-stopped

  # The profile keeps `up` from starting a run, which would write again what a rollback has undone.
  discoverer:
    <<: *service
    build: ..
    entrypoint: [discoverer, --listen, "0.0.0.0:9090"]
    profiles: [run]

  # docker compose run --rm jetferry status
  jetferry:
    <<: *jetferry
    build: ..
    entrypoint: [jetferry]
    command: [status]
    profiles: [tools]

volumes:
  nats:
  records:
