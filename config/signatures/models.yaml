# A model that cannot serve. Its rate limits and time-outs are in ../signatures.yaml.
signatures:
  - id: model-gone
    name: The provider no longer serves the model
    type: model_unavailable
    autoHealSafe: true
    confidence: 0.85
    patterns:
      - '\bmodel_(not_found|decommissioned|not_available)\b|(?-i:ProviderModelNotFound|ModelNotReadyException|DeploymentNotFound)|The model \S+ (does not exist|has been (deprecated|decommissioned))|not_found_error.*\bmodel: |models/\S+ is not found for API version|model \S+ not found, try pulling|No endpoints found for \S+/|Model \S+ is currently loading|model version has reached the end of its life|llama runner process (has terminated|no longer running)'
    examples:
      - 'The model `gpt-3` does not exist or you do not have access to it.'
      - '404 {"type":"error","error":{"type":"not_found_error","message":"model: claude-1"}}'
    counterExamples: ['ModelNotFoundException: No query results for model [App\Order] 7']

  - id: model-5xx
    name: The model's provider is failing
    type: model_unavailable
    autoHealSafe: true
    confidence: 0.71
    patterns:
      - '(code|status|HTTP|error)\W{1,4}50[023]\b|^50[023] |Internal ?Server ?(Error|Exception)|Service ?Unavailable|Bad ?Gateway|"api_error"|The server had an error (while )?processing your request'
    onlyWith: 'openai|anthropic|generativelanguage|\bgenai|vertex_?ai|bedrock|litellm|ollama|openrouter|\bgroq|mistralai|deepseek|\bAI_[A-Z]\w+Error|chat/completions|"api_error"|The server had an error'
    examples: ['openai.InternalServerError: Error code: 503']
    counterExamples: ['503 Server Error: Service Unavailable for url: https://shop.example.com']
