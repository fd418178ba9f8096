# docs/deployment.md explains the variables. Scale a role with: docker compose up --scale service=3
x-lazarus: &lazarus
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  labels: {lazarus.enable: "false"}
  # For whatever lazarus.yaml names, such as a channel's ${PAGER_URL}.
  env_file: [{path: .env, required: false}]
  environment:
    # Remedies inherit the environment, and must not learn these from it.
    REDIS_PASSWORD: ""
    MONGO_PASSWORD: ""
    LAZARUS_CONFIG: /etc/lazarus/lazarus.yaml
    LAZARUS_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    LAZARUS_MONGO_URL: mongodb://lazarus:${MONGO_PASSWORD:?set it in .env}@mongo:27017/lazarus?authSource=admin
    LAZARUS_OPERATOR_TOKEN: ${LAZARUS_OPERATOR_TOKEN:?set it in .env}
    LAZARUS_INGEST_TOKEN: ${LAZARUS_INGEST_TOKEN:?set it in .env}
    LAZARUS_FLOWER_PASSWORD: ${LAZARUS_FLOWER_PASSWORD:?set it in .env}
    LAZARUS_WEBHOOK_URL: ${LAZARUS_WEBHOOK_URL:-}
    LAZARUS_SLACK_URL: ${LAZARUS_SLACK_URL:-}
  volumes:
    # The folder, not the file: an editor's save would leave a mounted file behind.
    - ${LAZARUS_CONFIG_DIR:-./site}:/etc/lazarus:ro
    - state:/var/lib/lazarus
  depends_on:
    redis: {condition: service_healthy}
    mongo: {condition: service_healthy}
  healthcheck:
    test: [CMD, lazarus, alive]
    # Each check costs most of a second of CPU time, in each of eleven containers.
    interval: 2m
    timeout: 30s
    start_period: 1m

services:
  redis:
    image: redis:8
    labels: {lazarus.enable: "false"}
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  mongo:
    image: mongo:8.0
    labels: {lazarus.enable: "false"}
    restart: unless-stopped
    environment:
      MONGO_INITDB_ROOT_USERNAME: lazarus
      MONGO_INITDB_ROOT_PASSWORD: ${MONGO_PASSWORD}
    volumes: ["mongo:/data/db"]
    healthcheck:
      test: [CMD, mongosh, --quiet, --eval, "db.adminCommand('ping')"]
      interval: 15s
      start_period: 30s

  web:
    <<: *lazarus
    command: [lazarus, serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:7734:7734"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7734/health')"]
      interval: 15s
      start_period: 30s

  flower:
    <<: *lazarus
    command: [lazarus, flower, --host, 0.0.0.0]
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]
      interval: 30s

  scheduler:
    <<: *lazarus
    command: [lazarus, scheduler]

  intake:
    <<: *lazarus
    command: [celery, -q, -A, workers.intake, worker, -n, "intake@%h", --without-gossip, --without-mingle]

  pipeline:
    <<: *lazarus
    command: [celery, -q, -A, workers.pipeline, worker, -n, "pipeline@%h", --without-gossip, --without-mingle]

  notify:
    <<: *lazarus
    command: [celery, -q, -A, workers.notify, worker, -c, "1", -n, "notify@%h", --without-gossip, --without-mingle]

  service:
    <<: *lazarus
    command: [celery, -q, -A, workers.service, worker, -c, "4", -n, "service@%h", --without-gossip, --without-mingle]

  browser:
    <<: *lazarus
    command: [celery, -q, -A, workers.browser, worker, -c, "2", -n, "browser@%h", --without-gossip, --without-mingle]

  agent:
    <<: *lazarus
    command: [celery, -q, -A, workers.agent, worker, -c, "2", -n, "agent@%h", --without-gossip, --without-mingle]

  file:
    <<: *lazarus
    command: [celery, -q, -A, workers.file, worker, -c, "2", -n, "file@%h", --without-gossip, --without-mingle]

  database:
    <<: *lazarus
    command: [celery, -q, -A, workers.database, worker, -c, "2", -n, "database@%h", --without-gossip, --without-mingle]

  celery:
    <<: *lazarus
    command: [celery, -q, -A, workers.celery, worker, -c, "2", -n, "celery@%h", --without-gossip, --without-mingle]

  decision:
    <<: *lazarus
    command: [celery, -q, -A, workers.decision, worker, -c, "2", -n, "decision@%h", --without-gossip, --without-mingle]

  script:
    <<: *lazarus
    command: [celery, -q, -A, workers.script, worker, -c, "2", -n, "script@%h", --without-gossip, --without-mingle]

volumes:
  redis:
  mongo:
  state:
