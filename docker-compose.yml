# `docker compose up` trains on the demo graph, and serves it at http://127.0.0.1:8000.
# For your own graph: MCKGC_GRAPH=/path/to/graph-folder docker compose up
# docs/deployment.md has the rest.
name: mckgc

x-mckgc: &mckgc
  image: mckgc:cpu
  # `train` builds the image, which is in no registry.
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &bounded-log
    driver: local

x-server: &server
  <<: *mckgc
  # A server that is already running follows the bundle when `train` replaces it.
  command: [serve, --watch]
  environment:
    MCKGC_REDIS_URL: redis://redis:6379
    MCKGC_API_KEYS: ${MCKGC_API_KEYS:-${MCKGC_API_KEY:-}}
    MCKGC_ADMIN_KEY: ${MCKGC_ADMIN_KEY:-}
    MCKGC_WORKERS: ${MCKGC_WORKERS:-1}
  volumes:
    - bundles:/bundles:ro
    - cache:/cache
  networks: [default, redis]
  depends_on:
    train: {condition: service_completed_successfully}
    redis: {condition: service_started}
  restart: unless-stopped
  stop_grace_period: 30s

services:
  # Runs at every `up`. With --if-changed it ends at once if the bundle was made from this very data, and
  # resumes a run on this data that was stopped.
  train:
    <<: *mckgc
    pull_policy: build
    build:
      context: .
      dockerfile: docker/Dockerfile
    command: [train, /graph, --out, /bundles/current, --if-changed]
    volumes:
      - type: bind
        source: ${MCKGC_GRAPH:-./cli/demo_graph}
        target: /graph
        read_only: true
        bind: {create_host_path: false}
      - bundles:/bundles
      - cache:/cache
    healthcheck: {disable: true}

  api:
    <<: *server
    ports: ["127.0.0.1:${MCKGC_PORT:-8000}:8000"]

  # Whoever can write to the cache can change answers, so only the servers share its network.
  redis:
    image: redis:8-alpine
    command: [redis-server, --maxmemory, 256mb, --maxmemory-policy, allkeys-lru, --save, ""]
    user: redis
    read_only: true
    cap_drop: [ALL]
    networks: [redis]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 10s
    logging: *bounded-log
    restart: unless-stopped

  # docker compose run --rm example
  example:
    profiles: [example]
    image: python:3.14-slim
    command: [python, /example_app.py]
    user: nobody
    environment:
      API_URL: http://api:8000
      API_KEY: ${API_KEY:-}
    volumes: ["./docker/example_app.py:/example_app.py:ro"]
    depends_on:
      api: {condition: service_healthy}

  # docker compose --profile replicas up nginx
  replica:
    <<: *server
    profiles: [replicas]
    deploy:
      replicas: ${MCKGC_REPLICAS:-2}

  nginx:
    profiles: [replicas]
    image: nginx:1.28-alpine
    entrypoint: [nginx, -p, /tmp, -c, /etc/nginx/nginx.conf, -e, stderr]
    user: nginx
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    volumes: ["./docker/nginx.conf:/etc/nginx/nginx.conf:ro"]
    ports: ["127.0.0.1:${MCKGC_BALANCER_PORT:-8080}:8080"]
    depends_on:
      replica: {condition: service_healthy}
    logging: *bounded-log
    restart: unless-stopped

networks:
  redis: {internal: true}

volumes:
  bundles:
  cache:
