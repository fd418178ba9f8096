"""What people get to review: a branch, a pull request, a page about the edge case."""
