signatures:
  - {id: SIG-001, name: CDP Connection Lost, type: cdp_disconnect, requiredContext: [chromePid], autoHealSafe: true, suggestedAction: CDP_RECONNECT, patterns: ['WebSocket connection closed', 'Protocol error.*Runtime\.evaluate']}
  - {id: SIG-002, name: Model Context Length Exceeded, type: model_context_length, requiredContext: [agentName], autoHealSafe: true, suggestedAction: MODEL_FALLBACK, patterns: ['maximum context length', 'context length exceeded']}
  - {id: SIG-003, name: MongoDB Connection Timeout, type: mongo_unreachable, severity: CRITICAL, suggestedAction: ESCALATE, patterns: ['MongoNetworkError', 'ECONNREFUSED.*27017']}
  - {id: SIG-004, name: Decision Bug Detected, type: decision_bug, requiredContext: [decisionId], suggestedAction: REPORT_TO_FORGEWRIGHT, patterns: ['DECISION_\d{3}.*implementation error', 'ConsultationLog.*validation failed']}
