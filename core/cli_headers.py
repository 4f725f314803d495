"""The HTTP headers by which an agent CLI names the session of a model call."""

from collections.abc import Mapping
from typing import NamedTuple


class CliHeaders(NamedTuple):
    """Names are in lower case."""

    user_agent: str  # a part of it, which tells this CLI from other users of the same headers
    session: str
    sub_agent: str = ""  # holds a sub-agent's id, beside its parent's session
    parent: str = ""  # holds the parent's session, where a sub-agent has one of its own

    def session_in(self, headers: Mapping[str, str]) -> tuple[str, str] | None:
        """The session and the sub-agent, if this CLI sent these headers."""
        session = headers.get(self.session)
        if not session or self.user_agent not in headers.get("user-agent", "").lower():
            return None
        if parent := headers.get(self.parent):
            return parent, session
        return session, headers.get(self.sub_agent, "")
