"""`explain` and `replay`: the pipeline's own decisions, with no server and nothing touched."""
