"""Each stage loads, decides, saves, and returns what is next."""
