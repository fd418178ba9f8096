"""What runs on a clock: probes, heartbeats, and the watchdog over Lazarus itself."""
