"""The minimal resolution, by Nassau's algorithm. docs/algorithm.md explains it."""
