# compose.yaml with three NATS nodes, each holding a copy of every stream:
#
# docker compose -f compose.cluster.yaml up -d --scale processor=4
# docker compose -f compose.cluster.yaml run --rm discoverer
name: jetferry-cluster

x-jetferry: &jetferry
  # Of the services that `up` starts, only one has `build`, so that the image is built once.
  image: jetferry:local
  pull_policy: never
  env_file:
    - {path: .env, required: false}
  environment:
    NATS_URL: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
    NATS_USER: jetferry
    NATS_PASSWORD: ${NATS_PASSWORD:-example-password}
    JETFERRY_REPLICAS: "3"
    JETFERRY_CONFIG: /migration/jetferry.yaml
    # Where the example writes.
    OUT: /data
  volumes:
    - ${MIGRATION_DIR:-../examples/authors}:/migration:ro
    - records:/data
  depends_on:
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}
  cap_drop: [ALL]
  # A service settles what is in flight, and gives up after 25 s.
  stop_grace_period: 30s

x-service: &service
  <<: *jetferry
  healthcheck:
    test: [CMD, jetferry, probe, "http://127.0.0.1:9090/readyz"]
    interval: 5s
    start_period: 10s

x-nats: &nats
  image: nats:2.15-alpine
  command: [nats-server, --config, /etc/nats/nats-cluster.conf]
  healthcheck:
    test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
    interval: 2s
    start_period: 1m
  restart: unless-stopped

# Here the password stands in URLs too, so keep it to letters, digits, - and _.
x-nats-environment: &nats-environment
  PASSWORD: "'${NATS_PASSWORD:-example-password}'"
  ROUTES: >-
    ['nats://route:${NATS_PASSWORD:-example-password}@nats-1:6222',
    'nats://route:${NATS_PASSWORD:-example-password}@nats-2:6222',
    'nats://route:${NATS_PASSWORD:-example-password}@nats-3:6222']

services:
  nats-1:
    <<: *nats
    environment:
      <<: *nats-environment
      SERVER_NAME: nats-1
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ./nats-cluster.conf:/etc/nats/nats-cluster.conf:ro
      - nats-1:/data
    ports: ["127.0.0.1:4222:4222"]

  nats-2:
    <<: *nats
    environment:
      <<: *nats-environment
      SERVER_NAME: nats-2
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ./nats-cluster.conf:/etc/nats/nats-cluster.conf:ro
      - nats-2:/data
    ports: ["127.0.0.1:4223:4222"]

  nats-3:
    <<: *nats
    environment:
      <<: *nats-environment
      SERVER_NAME: nats-3
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ./nats-cluster.conf:/etc/nats/nats-cluster.conf:ro
      - nats-3:/data
    ports: ["127.0.0.1:4224:4222"]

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

  # docker compose -f compose.cluster.yaml run --rm jetferry status
  jetferry:
    <<: *jetferry
    build: ..
    entrypoint: [jetferry]
    command: [status]
    profiles: [tools]

volumes:
  nats-1:
  nats-2:
  nats-3:
  records:
