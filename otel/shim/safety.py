"""Keeping the shim's own faults away from the app."""

import logging
from types import TracebackType

log = logging.getLogger("driftscope.shim")
_reported: set[str] = set()


def warn_once(key: str, message: str, *arguments: object) -> None:
    first = key not in _reported
    _reported.add(key)
    log.log(logging.WARNING if first else logging.DEBUG, message, *arguments)


class Shield:
    """Logs an exception in its block in place of raising it: a warning the first time, then debug lines."""

    def __init__(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        warn_once(self._doing, "driftscope failed while %s; the app is not affected: %r", self._doing, error)
        log.debug("The traceback:", exc_info=error)
        return True
