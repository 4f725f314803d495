"""`driftscope proxy`."""

import argparse
import os
import re

from ...core.errors import Exit, InputError
from ..ending import when_told_to_end
from ..output import note
from ..proxying import add_attaching, proxy_for


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--upstream",
        metavar="URL",
        action="append",
        required=True,
        help="where calls go, with the request's path appended. For several: NAME=URL, served under /NAME",
    )
    add("--listen", metavar="HOST:PORT", default="127.0.0.1:14319", help="default %(default)s")
    add_attaching(parser)
    add("--tls-certificate", metavar="FILE", help="serve HTTPS, with this PEM certificate")
    add("--tls-key", metavar="FILE", help="its key")


def run(args: argparse.Namespace) -> int:
    from ...otel.listening import Tls
    from ...otel.proxy.server import TOKEN_VARIABLE
    from ...otel.proxy.upstreams import Upstreams

    token = os.environ.get(TOKEN_VARIABLE) or None
    if token and not re.fullmatch(r"[\w.~-]+", token, re.ASCII):
        raise InputError(f"{TOKEN_VARIABLE} goes in a URL, so it takes only letters, digits and . _ ~ -")
    tls = Tls.of(args.tls_certificate, args.tls_key)
    ended = when_told_to_end()
    with proxy_for(args, args.upstream, args.settings.limits, "proxy", args.listen, token, tls) as proxy:
        for name, upstream in Upstreams(args.upstream).by_name.items():
            base = "/".join(filter(None, (proxy.url, token and f"${TOKEN_VARIABLE}", name)))
            note(f"Relaying {base} to {upstream.url}")
        ended.wait()
    return Exit.OK
