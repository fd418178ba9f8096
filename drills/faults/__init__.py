"""The fault drill: break Lazarus at random under load, and check docs/promises.md."""
