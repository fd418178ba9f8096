"""What the benchmarks share: events, load, a receiver of remedies, and meters."""
