"""`lazarus host`: probes and heals one machine's targets, with a token and no store."""
