"""What the three commands share: logging, signals and the event loop."""

import asyncio
import logging
import os
import re
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import structlog
from structlog.typing import FilteringBoundLogger

from actors.net.network import Network, read_secret
from protocol.messages import NAME_PATTERN
from steenrod.errors import InputError


def stderr_log() -> FilteringBoundLogger:
    return structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), sort_keys=False),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    )


def network_from(secret_file: Path | None, tls_file: Path | None) -> Network:
    return Network(read_secret(secret_file) if secret_file else None, tls_file)


def checked_name(name: str | None) -> str:
    if name is None:
        host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])
        return f"{host[:100]}-{os.getpid()}"
    if not re.match(NAME_PATTERN, name):
        raise InputError(f"the name {name!r} must be 1 to 128 letters, digits or any of _.:@+-")
    return name


def on_termination(callback: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, callback)


def exit_without_waiting() -> None:
    """A kernel cannot be interrupted, and nobody wants its result any more."""
    sys.stderr.flush()
    os._exit(0)
