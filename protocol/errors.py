"""The two ways in which a peer can be at fault."""


class ProtocolError(Exception):
    """The peer's bytes make no sense. The link may be to blame, so it is worth reconnecting."""


class RefusedError(Exception):
    """The two ends disagree on the secret, the version or the run. Trying again will not help."""
