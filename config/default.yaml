# The defaults. Your lazarus.yaml is laid over this file; docs/reference.md explains each key.
mode: act
defaults: 1
settleTime: ${LAZARUS_SETTLE_TIME:-1m}

server:
  host: localhost
  port: 7734
  senderTimeout: 30s

ingestion:
  deduplicationWindow: 60s
  maxOccurrences: 1000
  fingerprintFields: [type, component, message, stackTrace]
  resendWindow: 10m
  maxErrorSize: 1048576
  maxRequestSize: 16777216
  maxListLength: 10000
  maxBacklog: 268435456
  ignore: []

detection:
  baselineWindow: 60m
  sensitivity: 2.5
  minSamples: 10
  insanityCheckInterval: 5s
  relapseWindow: 30s

decision:
  autoApproveTimeout: 30s
  maxQueueSize: 1000
  quietAfter: 1h
  pageAfter: 10m
  wideAfter: 5
  remindAfter: 15m

healing:
  maxRetries: 3
  backoffMs: 1s
  backoffMultiplier: 2
  maxBackoffMs: 60s
  budget: {max: 4, per: 1h}
  lease: 8s
  workerWait: 30s
  concurrency: 6

circuitBreaker:
  failureThreshold: 5
  resetTimeoutMs: 60s
  halfOpenMaxCalls: 3

retention:
  incidents: 30d
  history: 90d
  deadLetters: 7d

notifications:
  enabled: true
  channels:
    - type: log
      level: info
    - type: webhook
      url: ${LAZARUS_WEBHOOK_URL}
      events: [emergency, manual_required]

# Gentlest first. A rung that the target cannot do is passed over, and a person comes last.
ladders:
  service_down: [RESTART_SERVICE]
  memory_exhausted: [RESTART_SERVICE, AGENT_RESTART, [CHROME_RESPAWN, SESSION_RESTORE]]
  pool_exhausted: [RESTART_SERVICE]
  resource_exhausted: [RESTART_SERVICE]
  service_hung: [RESTART_SERVICE]
  bad_state: [RESTART_SERVICE]
  bad_release: [{do: ROLL_BACK_RELEASE, attempts: 1}]
  queue_stalled: [RESTART_SERVICE]
  port_in_use: [RESTART_SERVICE]
  stale_lock: [RESTART_SERVICE]
  connections_full: [END_IDLE_TRANSACTIONS]
  certificate_expired: [RENEW_CERTIFICATE]
  disk_full: [CLEAR_CACHE, TRIM_LOGS]
  cdp_disconnect:
    - {do: CDP_RECONNECT, attempts: 1}
    - [CHROME_RESPAWN, SESSION_RESTORE]
  chrome_crash:
    - {do: CDP_RECONNECT, attempts: 1}
    - [CHROME_RESPAWN, SESSION_RESTORE]
  session_expired: [SESSION_RESTORE]
  mongo_unreachable: [MONGO_RECONNECT]
  agent_crash: [AGENT_RESTART]
  model_context_length:
    - [MODEL_FALLBACK, COMPACT_SESSION, TASK_RETRY]
    - [MODEL_FALLBACK, TASK_RETRY]
    - [COMPACT_SESSION, TASK_RETRY]
    - MODEL_FALLBACK
  model_timeout: &next-models
    - [MODEL_FALLBACK, TASK_RETRY]
    - [MODEL_FALLBACK, TASK_RETRY]
    - TASK_RETRY
    - MODEL_FALLBACK
  model_rate_limit: *next-models
  model_unavailable: *next-models
  task_failure: [TASK_RETRY, REPAIR_SCRIPT]
  config_error: [CONFIG_REPAIR, AGENT_RELOAD, REPAIR_SCRIPT]
  data_corruption: [CONFIG_REPAIR, REPAIR_SCRIPT]
  missing_file: [CONFIG_REPAIR, REPAIR_SCRIPT]
  decision_bug:
    - REPORT_TO_FORGEWRIGHT
    - {do: DECISION_ROLLBACK, safety: MANUAL}
    - {do: PATCH_DECISION, safety: MANUAL}
  script_failure: [{do: REPAIR_SCRIPT, attempts: 1}]
  invalid_input: [{do: REPAIR_SCRIPT, attempts: 1}]
  tool_timeout: [{do: REPAIR_SCRIPT, attempts: 1}]
