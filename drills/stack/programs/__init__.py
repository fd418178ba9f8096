"""The applications that the drill breaks. Each runs in a folder that is named after its target."""
