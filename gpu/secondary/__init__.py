"""The kernels of d2 on a card."""
