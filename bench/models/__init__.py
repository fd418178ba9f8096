"""Model calls under faults: the wrapper beside LiteLLM's router."""
