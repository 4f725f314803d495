"""The way in to every agent's sessions: find their files, read them, and tell which are running."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.encodings import wide_encoding
from ..core.records import Batch, Presence, SessionInfo, Skipped
from ..core.settings import DEFAULT_LIMITS, Limits
from .adapter import NEVER_ENTERED
from .registry import ADAPTERS
from .transcript import SQLITE_MARK, Location, Transcript, written_since

__all__ = ["Location", "Transcript", "companions", "discover", "locations", "read", "recognise"]
__all__ += ["running", "stamp", "survey"]

_SUFFIXES = (".ndjson", *(suffix for adapter in ADAPTERS.values() for suffix in adapter.suffixes))
_HEADS = (2**13, 2**18, 2**22)


def locations() -> list[Location]:
    return [place for adapter in ADAPTERS.values() for place in adapter.locations(os.environ)]


def discover(roots: Iterable[Path] | None = None) -> Iterator[Transcript]:
    """The transcripts in the CLIs' homes, known by place, or those under `roots`, known by content."""
    if roots is None:
        for agent, folder, exists in locations():
            if exists:
                yield from (Transcript(agent, path) for path in ADAPTERS[agent].transcripts_in(folder))
        return
    for root in roots:
        for found in survey(root) if root.is_dir() else [recognise(root)]:
            if isinstance(found, Transcript):
                yield found


def survey(folder: Path) -> Iterator[Transcript | Path | Skipped]:
    """Everything under a folder: its transcripts, its other files, and the folders that cannot be listed."""
    if transcript := recognise(folder):
        yield transcript
        return
    try:
        entries = sorted(os.scandir(folder.absolute()), key=lambda entry: entry.name)
    except OSError as error:
        yield Skipped(str(folder), None, error.strerror or str(error))
        return
    for entry in entries:
        path = Path(entry)
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in NEVER_ENTERED:
                yield from survey(path)
        elif os.path.isfile(entry):  # noqa: PTH113 - never raises
            yield (entry.name.lower().endswith(_SUFFIXES) and recognise(path)) or path


def recognise(path: Path) -> Transcript | None:
    """Which agent wrote this file, judged by its content."""
    path = path.absolute()
    try:
        agent = _writer_of_file(path) if path.is_file() else _owner_of_folder(path)
    except OSError:
        return None
    return Transcript(agent, path) if agent else None


def _owner_of_folder(folder: Path) -> str | None:
    return next((name for name, adapter in ADAPTERS.items() if adapter.owns_folder(folder)), None)


def _writer_of_file(path: Path) -> str | None:
    with path.open("rb") as file:
        head = b""
        for size in _HEADS:
            head += file.read(size - len(head))
            if size == _HEADS[0] and not head.startswith(b"{"):
                owners = (name for name, adapter in ADAPTERS.items() if adapter.owns_binary(path, head))
                if agent := next(owners, None):
                    return agent
                if head.startswith(SQLITE_MARK):
                    return None  # Its rows may quote a transcript.
            if agent := _writer_of_text(head):
                return agent
            if len(head) < size:
                return None
        # The first lines may be damaged or enormous.
        file.seek(-_HEADS[1], os.SEEK_END)
        return _writer_of_text(file.read())


def _writer_of_text(text: bytes) -> str | None:
    """The agent whose sign comes first. A key inside a JSON string has its quotes escaped, and is no sign."""
    if encoding := wide_encoding(text[:4]):
        text = text.decode(encoding, "replace").encode()
    writer, first = None, len(text)
    for name, adapter in ADAPTERS.items():
        match = re.search(adapter.sign, text)
        if match and match.start() < first:
            writer, first = name, match.start()
    return writer


def companions(transcript: Transcript, since: float = 0) -> list[Transcript]:
    """The other files that hold part of this session, such as its sub-agents', if written since that time."""
    agent, path = transcript
    others = ADAPTERS[agent].companions(path, since)
    return [Transcript(agent, other) for other in others if written_since(other, since)]


def stamp(transcript: Transcript) -> str:
    """Changes when the transcript has. Empty if it is gone."""
    return ADAPTERS[transcript.agent].stamp(transcript.path)


def read(
    transcript: Transcript, cursor: bytes = b"", final: bool = False, limits: Limits = DEFAULT_LIMITS
) -> Iterator[Batch]:
    """What has been written since `cursor`. With `final`, a last line needs no newline."""
    try:
        yield from ADAPTERS[transcript.agent].read(transcript.path, cursor, final, limits)
    except OSError as error:
        gone = isinstance(error, FileNotFoundError) and not final
        yield Batch([], [] if gone else [Skipped(str(transcript.path), None, error.strerror or str(error))])


def running(infos: Iterable[SessionInfo]) -> dict[str, Presence]:
    """Those of these sessions that a live process is working in, by id."""
    from .presence import find_running

    return find_running(infos)
