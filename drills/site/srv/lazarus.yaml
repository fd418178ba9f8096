defaults: 2
decision: {autoApproveTimeout: 2s}
healing: {budget: {max: 20, per: 1h}}
targets:
  nginx:
    kind: service
    supervisor: nginx
    probe: {http: "http://127.0.0.1:8080/nginx-health"}
    watch: 2s
    dependsOn: [nginx-conf, app1, app2]
    limits: {certificate: {address: "127.0.0.1:8443", left: 14d}}
    renew: [bin/renew]
  nginx-conf:
    kind: file
    path: nginx.conf
    validator: [nginx, -t, -c, /srv/nginx.conf, -e, stderr]
    watch: 2s
  app1: &app
    kind: service
    supervisor: app1
    probe: {http: "http://127.0.0.1:8001/healthz"}
    watch: 2s
    dependsOn: [db, broker, payments]
    limits: {memory: 300MB, cpu: 25%, openFiles: 90%, for: 10s}
    release: {current: [readlink, current], rollback: [bin/release]}
    ladders:
      service_down:
        - do: [{command: [bin/drain, out]}, RESTART_SERVICE]
          finally: [{command: [bin/drain, in]}]
  app2:
    <<: *app
    supervisor: app2
    probe: {http: "http://127.0.0.1:8002/healthz"}
  logs:
    kind: service
    watch: 2s
    limits: {disk: {path: logs, used: 90%}}
    trimLogs: [logs/*.log]
  db:
    kind: database
    supervisor: db
    url: postgresql://postgres@127.0.0.1:5432/postgres
    watch: 2s
    endIdleTransactionsAfter: 10s
  broker:
    kind: service
    supervisor: broker
    probe: {tcp: "127.0.0.1:6380"}
    watch: 2s
  worker:
    kind: celery
    supervisor: worker
    broker: redis://127.0.0.1:6380/0
    watch: 2s
    stalledAfter: 10s
    dependsOn: [db, broker]
    retryTasks: [receipt]
  beat:
    kind: service
    supervisor: beat
    watch: 2s
    dependsOn: [broker]
    staleFiles: [run/celerybeat.pid]
  payments:
    kind: external
    probe: {http: "http://127.0.0.1:9000/"}
    watch: 2s
