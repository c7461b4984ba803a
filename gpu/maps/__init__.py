"""The kernels that compose maps by Horner's rule on a GPU."""
