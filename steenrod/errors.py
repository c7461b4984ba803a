"""The errors that users see. Each message names the cause and the remedy."""


class SteenrodError(Exception):
    """A run or a check failed. The command exits with 1."""


class InputError(SteenrodError, ValueError):
    """An argument or a file is wrong, or beyond a stated limit. The command exits with 2."""


class NotComputedError(SteenrodError, LookupError):
    """The answer lies outside what has been computed. It is not known to be zero."""


class OutOfMemoryError(SteenrodError, MemoryError):
    """Even the smallest piece of some work does not fit the memory budget."""


class ResidualError(SteenrodError):
    """A sweep left a nonzero residual, so its input or the hardware is wrong."""
