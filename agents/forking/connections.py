"""Telling a fork's connection from a user's, as the fork of a session behind the proxy calls through it."""

from contextlib import suppress

import psutil

from ...core import leftovers

FORK_VARIABLE = "DRIFTSCOPE_FORK"


def is_a_forks(port: int) -> bool:
    """Whether a fork that any driftscope of this user has started holds this local port."""
    if not leftovers.has_forks():
        return False
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if FORK_VARIABLE in process.environ() and any(
                connection.laddr[1:2] == (port,) for connection in process.net_connections("tcp")
            ):
                return True
    return False
