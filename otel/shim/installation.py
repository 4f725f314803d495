"""Switching the shim on and off: the SDKs' patches, and the socket for the monitor."""

from . import frameworks
from .libraries import bedrock, google, interactions, litellm, stainless, unseen
from .patching import Patches
from .runtime import Shim
from .safety import Shield
from .server import Server


class Installation:
    def __init__(self, shim: Shim) -> None:
        self.shim = shim
        self._patches = Patches(self._report_unpatched)
        self._server = self._listen()
        if shim.options.relays:
            return
        for library in (stainless, google, interactions, bedrock, litellm, unseen):
            library.install(shim, self._patches)
        frameworks.install(self._patches)

    def after_fork(self) -> None:
        if self._server:
            self._server.close()
        self.shim.start()
        self._server = self._listen()

    def remove(self, timeout: float) -> None:
        self._patches.undo()
        if self._server:
            self._server.close()
        self.shim.stop(timeout)

    def _report_unpatched(self, package: str) -> None:
        way_out = "Its version is not one that this driftscope knows."
        unseen.report(self.shim, f"a part of {package}", way_out)

    def _listen(self) -> Server | None:
        with Shield("opening the socket for the monitor"):
            return Server(self.shim) if self.shim.options.attach else None
        return None
