"""Script repair. It needs no server."""
