# The same file runs on each of three machines. docs/deployment.md#fail-over explains the variables.
name: lazarus

x-machines: &machines
  THIS_MACHINE: ${THIS_MACHINE:?set it in .env}
  MACHINE_1: ${MACHINE_1:?set it in .env}
  MACHINE_2: ${MACHINE_2:?set it in .env}
  MACHINE_3: ${MACHINE_3:?set it in .env}

x-part: &part
  # Sentinel and MongoDB tell clients the addresses that they see, which a port mapping would falsify.
  network_mode: host
  restart: unless-stopped
  labels: {lazarus.enable: "false"}

x-lazarus: &lazarus
  <<: *part
  build: ../..
  init: true
  stop_grace_period: 30s
  # For whatever lazarus.yaml names, such as a channel's ${PAGER_URL}.
  env_file: [{path: .env, required: false}]
  environment:
    # Remedies inherit the environment, and must not learn these from it.
    REDIS_PASSWORD: ""
    MONGO_PASSWORD: ""
    MONGO_KEY: ""
    LAZARUS_CONFIG: /etc/lazarus/lazarus.yaml
    LAZARUS_REDIS_URL: sentinel://:${REDIS_PASSWORD}@${MACHINE_1}:26379/0;sentinel://${MACHINE_2}:26379;sentinel://${MACHINE_3}:26379
    LAZARUS_SENTINEL_PASSWORD: ${LAZARUS_SENTINEL_PASSWORD:?set it in .env}
    LAZARUS_MONGO_URL: mongodb://lazarus:${MONGO_PASSWORD:?set it in .env}@${MACHINE_1},${MACHINE_2},${MACHINE_3}/lazarus?replicaSet=lazarus&authSource=admin
    LAZARUS_OPERATOR_TOKEN: ${LAZARUS_OPERATOR_TOKEN:?set it in .env}
    LAZARUS_INGEST_TOKEN: ${LAZARUS_INGEST_TOKEN:?set it in .env}
  volumes:
    - ${LAZARUS_CONFIG_DIR:-./site}:/etc/lazarus:ro
    - state:/var/lib/lazarus

services:
  redis:
    <<: *part
    image: redis:8
    user: redis
    working_dir: /data
    entrypoint: [sh, /start-store.sh, redis]
    environment:
      <<: *machines
      REDIS_PASSWORD: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["redis:/data", "./start-store.sh:/start-store.sh:ro"]

  sentinel:
    <<: *part
    image: redis:8
    user: redis
    working_dir: /data
    entrypoint: [sh, /start-store.sh, sentinel]
    environment:
      <<: *machines
      REDIS_PASSWORD: ${REDIS_PASSWORD}
      LAZARUS_SENTINEL_PASSWORD: ${LAZARUS_SENTINEL_PASSWORD}
    volumes: ["sentinel:/data", "./start-store.sh:/start-store.sh:ro"]

  mongo:
    <<: *part
    image: mongo:8.0
    user: mongodb
    working_dir: /data/db
    entrypoint: [sh, /start-store.sh, mongo]
    environment:
      <<: *machines
      MONGO_KEY: ${MONGO_KEY:?set it in .env}
    volumes: ["mongo:/data/db", "./start-store.sh:/start-store.sh:ro"]

  # Only by `docker compose run --rm initiate`.
  initiate:
    build: ../..
    profiles: [once]
    network_mode: host
    command: [python, /initiate.py]
    environment:
      <<: *machines
      MONGO_PASSWORD: ${MONGO_PASSWORD}
    volumes: ["./initiate.py:/initiate.py:ro"]

  web:
    <<: *lazarus
    command: [lazarus, serve, --host, "${THIS_MACHINE}"]

  scheduler:
    <<: *lazarus
    command: [lazarus, scheduler]

  worker:
    <<: *lazarus
    command: [lazarus, worker]

volumes:
  redis:
  sentinel:
  mongo:
  state:
