"""Both listeners together. One that cannot start is explained, and the other carries on."""

from collections.abc import Mapping

from ...core.errors import InputError
from ...core.settings import DEFAULT_LIMITS, Limits
from .. import listening
from ..ingest.services import Owner
from .committing import Sink
from .intake import Intake
from .over_grpc import GrpcListener
from .over_http import HttpListener, Page

OFF = "off"


def check_address(address: str, token: str | None) -> None:
    host, _ = listening.parse_address(address)
    if not listening.is_loopback(host) and not token:
        raise InputError(
            f"listening on {address} would let other machines write to the store; "
            "set DRIFTSCOPE_OTLP_TOKEN, or `token` under [otlp]"
        )


class Receiver:
    def __init__(
        self,
        sink: Sink,
        grpc: str | None,
        http: str | None,
        token: str | None = None,
        pages: Mapping[str, Page] | None = None,
        store_id: str | None = None,
        owner: Owner | None = None,
        limits: Limits = DEFAULT_LIMITS,
        tls: listening.Tls | None = None,
    ) -> None:
        """Spans that the store with `store_id` exported are acknowledged and dropped."""
        self._wanted = {name: at for name, at in (("grpc", grpc), ("http", http)) if at and at != OFF}
        for address in self._wanted.values():
            check_address(address, token)
        self.intake = Intake(sink, token, store_id, owner, limits)
        self._pages = pages or {}
        self._tls = tls
        self._listeners: dict[str, GrpcListener | HttpListener] = {}
        self.addresses: dict[str, str] = {}
        self.problems: dict[str, str] = {}

    def start(self) -> None:
        """Starts the listeners that are not yet running, so it can be called until `problems` is empty."""
        for name, address in self._wanted.items():
            if name in self._listeners:
                continue
            try:
                self._listen(name, *listening.parse_address(address))
                self.problems.pop(name, None)
            except OSError as error:
                cause = listening.cause_of(error)
                self.problems[name] = (
                    f"cannot take OTLP over {name.upper().replace('GRPC', 'gRPC')} on {address}: {cause}; "
                    f"choose another address with --otlp-{name}"
                )

    def stop(self) -> None:
        while self._listeners:
            self._listeners.popitem()[1].stop()
        self.addresses.clear()

    def __enter__(self) -> "Receiver":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _listen(self, name: str, host: str, port: int) -> None:
        # Tried for gRPC too, which would print its failure over the screen and not say why.
        bound = listening.bind(host, port)
        shown = listening.address_of(bound).rpartition(":")[0]
        if name == "http":
            listener = HttpListener(self.intake, bound, self._pages, self._tls)
        else:
            bound.close()
            listener = GrpcListener(self.intake, f"{shown}:{port}", self._tls)
        self._listeners[name], self.addresses[name] = listener, f"{shown}:{listener.port}"
