"""Report errors to Lazarus from a Python application."""
