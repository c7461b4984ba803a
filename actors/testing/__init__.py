"""The real actors in one process, on a fake clock and network. docs/fake-cluster.md has a guide."""
