# How far Lazarus may go alone, by error type. The first override whose condition holds wins.
safetyRules:
  SERVICE_DOWN:
    default: AUTO
  CDP_DISCONNECT:
    default: AUTO
    overrides:
      - condition: recentAttempts > 3
        safety: GUARDED
        reason: the browser connection keeps dropping
  CHROME_CRASH:
    default: AUTO
  SESSION_EXPIRED:
    default: AUTO
  MODEL_CONTEXT_LENGTH:
    default: AUTO
  MODEL_TIMEOUT:
    default: AUTO
  MODEL_RATE_LIMIT:
    default: AUTO
  CONFIG_ERROR:
    default: GUARDED
  AGENT_CRASH:
    default: GUARDED
    overrides:
      - condition: sameAgentCrashes > 2
        safety: MANUAL
        reason: this agent keeps crashing
  TASK_FAILURE:
    default: GUARDED
  DECISION_BUG:
    default: GUARDED
  MEMORY_EXHAUSTED:
    default: GUARDED
  DISK_FULL:
    default: GUARDED
  MISSING_FILE:
    default: GUARDED
  DATA_CORRUPTION:
    default: GUARDED
  INVALID_INPUT:
    default: GUARDED
  TOOL_TIMEOUT:
    default: GUARDED
  SCRIPT_FAILURE:
    default: GUARDED
  # Unless you wrote its ladder, a remedy for one of these is MANUAL until you set `defaults: 2`.
  POOL_EXHAUSTED:
    default: GUARDED
  RESOURCE_EXHAUSTED:
    default: GUARDED
  SERVICE_HUNG:
    default: GUARDED
  BAD_STATE:
    default: GUARDED
  CONNECTIONS_FULL:
    default: GUARDED
  PORT_IN_USE:
    default: GUARDED
  STALE_LOCK:
    default: GUARDED
  CERTIFICATE_EXPIRED:
    default: GUARDED
  BAD_RELEASE:
    default: GUARDED
  QUEUE_STALLED:
    default: GUARDED
  MODEL_UNAVAILABLE:
    default: GUARDED
  # These always need a person.
  MONGO_UNREACHABLE:
    default: MANUAL
  PERMISSION_DENIED:
    default: MANUAL
  NETWORK_PARTITION:
    default: MANUAL
  MISSING_DEPENDENCY:
    default: MANUAL
  ROUTING_FAILURE:
    default: MANUAL
  DATA_LOSS:
    default: MANUAL
  JOB_MISSED:
    default: MANUAL
  IMPOSSIBLE_STATE:
    default: MANUAL
  CONTRADICTION:
    default: MANUAL
  UNKNOWN:
    default: MANUAL
  CASCADE_FAILURE:
    default: EMERGENCY
