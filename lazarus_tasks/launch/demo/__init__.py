"""`lazarus demo`: real services are broken, and a real Lazarus heals them."""
