"""The coding agent: what it is told and shown, what it may cost, and the loop of its tries."""
