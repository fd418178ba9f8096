"""Log parsers and wire formats, as pure functions."""
