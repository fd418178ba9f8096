"""One run of a script: how it starts, how it ended, and what that says about the cause."""
