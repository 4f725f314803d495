"""Why a change to an app's requests stopped, as the user is told it."""

from typing import NamedTuple

from ...core.fixes import LAPSED, PROCESS_ENDED
from ...core.records import Finding

_NAME_IT = "Name the session, with `session(id)` or a header for the proxy, then try again."
_KEEP_IT = "Have the app keep its earlier messages as they are, then try again."


class Lapse(NamedTuple):
    reason: str
    next_step: str = ""  # empty where the change ran its course, and nothing is to be done
    undoes: bool = True  # the app's own history goes out again, so a handoff is taken back

    def finding(self, session: str, time: float) -> Finding:
        ending = "stopped, and a request went out without it" if self.next_step else "ended"
        return Finding(
            session=session,
            id=f"{session}/{LAPSED}/{time}",
            time=time,
            kind=LAPSED,
            severity="warning" if self.next_step else "info",
            statement=f"A change to the app's requests has {ending}",
            evidence=(self.reason,),
            samples=1,
            next_step=self.next_step,
        )


UNPROVEN = Lapse("A request did not start with the very history that the change was made for", _NAME_IT)
REWRITTEN = Lapse("The app has rewritten the history that the change was made for", _KEEP_IT)
UNRECOGNISED = Lapse("A request under this name shared no history with the change", _KEEP_IT, undoes=False)
RULES_UNPROVEN = Lapse(
    "A request did not start with the history that the rules were set for", _NAME_IT, False
)
HELD_BY_SERVER = Lapse(
    "The provider holds history that this process does not, so the request could not be changed",
    "Have the app send its whole history, as with `thread=False`, then try again.",
    undoes=False,
)
REFUSED = Lapse(
    "The provider refused the changed request, and took the app's own",
    "The app's log has the provider's answer. Check `driftscope routing` and the app's middleware.",
)
FORGOTTEN = Lapse(
    "The shim let go of the session to stay within its memory limit",
    "Raise `memory_megabytes`, then try again.",
)
NEVER_SENT = Lapse("The app's process ended before its next request", "If the session goes on, try again.")
EXITED = Lapse(PROCESS_ENDED, undoes=False)
OUTGROWN = Lapse("The app's own window has dropped the history that the change shortened", undoes=False)
