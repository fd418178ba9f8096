"""The only code that knows Lazarus's own Redis and MongoDB."""
