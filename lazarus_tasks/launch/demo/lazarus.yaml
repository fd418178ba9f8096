# The demo's site. The ports, the programs' paths and the pager's address come from the environment.
defaults: 2

# Shortened, so that the demo takes a minute. The defaults are 30s, 30s and 10s.
decision: {autoApproveTimeout: 2s}
detection: {relapseWindow: 2s}
errorTypes: {pool_exhausted: {lasts: 3s}}

targets:
  orders: &shop
    kind: service
    start: ["${DEMO_PYTHON}", shop.py, orders, "${DEMO_ORDERS_PORT}"]
    pidFile: orders.pid
    probe: {http: "http://127.0.0.1:${DEMO_ORDERS_PORT}/healthz"}
    watch: 1s
    dependsOn: [redis]
  catalog:
    <<: *shop
    start: ["${DEMO_PYTHON}", current/shop.py, catalog, "${DEMO_CATALOG_PORT}"]
    pidFile: catalog.pid
    probe: {http: "http://127.0.0.1:${DEMO_CATALOG_PORT}/healthz"}
    release:
      current: [readlink, current]
      rollback: [sh, deploy.sh]
  redis:
    kind: service
    start: ["${DEMO_REDIS_SERVER}", redis.conf]
    pidFile: redis.pid
    probe: {tcp: "127.0.0.1:${DEMO_REDIS_PORT}"}
    watch: 1s
    # A countdown, so that the outage lasts long enough for the services to complain.
    ladders:
      service_down: [{do: RESTART_SERVICE, safety: GUARDED, attempts: 1}]

notifications:
  channels:
    - {type: webhook, name: pager, url: "${DEMO_PAGER_URL}"}
