"""`lazarus init --discover`: look at what runs here, and write it down as targets."""
