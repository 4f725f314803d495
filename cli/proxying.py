"""What `proxy` and `run --proxy` share: the remedies by name, and starting the proxy."""

import argparse
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from ..core.errors import InputError

if TYPE_CHECKING:
    from ..core.settings import Limits
    from ..otel.listening import Tls
    from ..otel.proxy.server import Proxy
    from ..otel.shim.runtime import Middleware

_REMEDIES = "keep_rules, prompt_rules, replay[=WAY], cue[=WAY], effort=LEVEL, flatten, checkpoints=N, routes"
_MEGABYTES = "256"  # A coding agent's context weighs several.


def add_attaching(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--attach", action="store_true", help="let your monitor probe, compact and hand off its sessions"
    )
    parser.add_argument(
        "--remedy",
        metavar="NAME",
        action="append",
        default=[],
        help=f"give every call through the proxy this remedy; needs --attach. One of: {_REMEDIES}",
    )


@contextmanager
def proxy_for(
    args: argparse.Namespace,
    upstreams: Sequence[str],
    limits: "Limits",
    service: str,
    listen: str = "127.0.0.1:0",
    token: str | None = None,
    tls: "Tls | None" = None,
    shares_folder: bool = False,
) -> "Generator[Proxy]":
    from ..agents.forking.connections import is_a_forks
    from ..agents.registry import ADAPTERS
    from ..otel.proxy.server import Proxy, ProxyOptions
    from ..otel.proxy.upstreams import Upstreams
    from ..otel.shim import api
    from ..otel.shim.options import MEMORY, options_of

    shim_options = options_of(args.attach or None, memory_megabytes=os.environ.get(MEMORY) or _MEGABYTES)
    shim_options = replace(shim_options, relays=True, shares_folder=shares_folder)
    if args.remedy and not shim_options.attach:
        raise InputError("--remedy changes requests, so it needs --attach")
    options = ProxyOptions(
        upstreams=Upstreams(upstreams),
        listen=listen,
        token=token,
        tls=tls and tls.context(),
        most_bytes=limits.proxy_request_bytes,
        clis=[adapter.headers for adapter in ADAPTERS.values() if adapter.headers],
        is_own=is_a_forks,
    )
    with (
        api.running(shim_options, [*map(_remedy, args.remedy)], service) as shim,
        Proxy(shim, options) as proxy,
    ):
        yield proxy


def _remedy(text: str) -> "Middleware":
    from ..discipline.middleware import keep_rules
    from ..mitigation import middleware

    name, _, value = text.partition("=")
    plain = (keep_rules, middleware.prompt_rules, middleware.flatten, middleware.routes)
    if not value and (found := next((one for one in plain if one.__name__ == name), None)):
        return found
    if name == "checkpoints" and value.isdecimal():
        return middleware.checkpoints(int(value))
    makers: dict[str, Callable[..., Middleware]] = {"replay": middleware.replay, "cue": middleware.cue}
    if name in makers:
        return makers[name](value) if value else makers[name]()
    if name == "effort":
        return middleware.effort(value)
    raise InputError(f"there is no remedy {text!r}; they are {_REMEDIES}")
