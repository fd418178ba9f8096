targets:
  web:
    kind: service
    # Under a service manager, use `restart: [systemctl, restart, web]` in place of these two.
    start: [python3, app.py]
    pidFile: app.pid
    env: {PORT: "${PORT:-8080}"}
    probe: {http: "http://127.0.0.1:${PORT:-8080}/"}
    watch: 1s
