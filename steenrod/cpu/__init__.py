"""The CPU backend: vectorised kernels, and the threads that share their job tables."""
