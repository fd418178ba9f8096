"""Whether a patch is allowed and whether it works, whatever made it."""
