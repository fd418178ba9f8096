# Lazarus touches only the targets that you declare here.
# `lazarus validate` checks this file, and a running Lazarus picks up your changes.

# Which release's default remedies you accept. An upgrade never raises it for you.
defaults: 2

# With `observe`, Lazarus records what it would have done, and does nothing.
mode: act

targets:
  # web:                                    # takes errors whose component is "web"
  #   kind: service
  #   restart: [systemctl, restart, web]    # a list of arguments, never a shell line
  #   probe: {http: "http://127.0.0.1:8080/healthz"}
  #   watch: 5s                             # notice an outage without being told

# How far Lazarus may go alone: AUTO, GUARDED (30 s to object), MANUAL or EMERGENCY.
safetyRules:
  SERVICE_DOWN: {default: AUTO}

# A channel whose variable is not set is off. The `:-` says that this is no mistake.
notifications:
  channels:
    - type: log
    - type: slack
      url: ${LAZARUS_SLACK_URL:-}
    - type: webhook
      url: ${LAZARUS_WEBHOOK_URL:-}
      events: [emergency, manual_required]

# For `lazarus run`, which needs no server.
# scripts:
#   - name: nightly
#     path: jobs/nightly.py
#     idempotent: true                      # it is safe to run again
