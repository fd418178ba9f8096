"""The fault drill: break Lazarus under load, and check the promises in docs/concepts.md."""
