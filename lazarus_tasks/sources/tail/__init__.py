"""What `lazarus tail` runs: sources are read, their errors selected, and sent or spooled."""
