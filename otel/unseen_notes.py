"""Notes that an app's shim leaves for `doctor`, each of a model client that it cannot see."""

import time

from ..core.paths import runtime_dir, runtime_path
from ..core.text import digest, one_line
from ..core.userfiles import write_atomic

_SHOWN_SECONDS = 7 * 86400


def leave(text: str) -> None:
    write_atomic(runtime_dir() / f"unseen-{digest(text)}.txt", text.encode(errors="replace"), 0o600)


def recent() -> list[tuple[float, str]]:
    """Each with when it was last left. An app leaves its notes again each time that it starts."""
    notes = [(path.stat().st_mtime, path) for path in sorted(runtime_path().glob("unseen-*.txt"))]
    return [
        (left, one_line(path.read_text(encoding="utf-8", errors="replace"), 400))
        for left, path in notes
        if time.time() - left < _SHOWN_SECONDS
    ]
