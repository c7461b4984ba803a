"""Messages, framing and the handshake, with no I/O. docs/protocol.md describes the wire format."""
