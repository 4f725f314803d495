"""Switching the shim on and off: the SDKs' patches, and the socket for the monitor."""

from . import google, stainless
from .patching import Patches
from .runtime import Shim
from .safety import Shield
from .server import Server


class Installation:
    def __init__(self, shim: Shim) -> None:
        self.shim, self._patches = shim, Patches()
        self._server = self._listen()
        stainless.install(shim, self._patches)
        google.install(shim, self._patches)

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

    def _listen(self) -> Server | None:
        with Shield("opening the socket for the monitor"):
            return Server(self.shim) if self.shim.options.attach else None
        return None
