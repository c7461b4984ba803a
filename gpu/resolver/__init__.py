"""The resolver's CUDA kernels. No two threads cooperate, so they also run on the CPU in tests."""
