"""HTTP routes and the console."""
