import argparse
from contextlib import ExitStack

import pytest

from driftscope import otel
from driftscope.cli.proxying import proxy_for
from driftscope.core.session import fold
from driftscope.core.settings import DEFAULT_LIMITS
from tests.otel.shim.conftest import model, monitor  # noqa: F401


class Running:
    """A proxy in this process. It has the addresses of a ScriptedModel, so an app can be pointed at it."""

    def __init__(self, proxy):
        self.url, self.openai_url = proxy.url, f"{proxy.url}/v1"
        self.port = int(proxy.url.rpartition(":")[2])
        self.events = []
        otel.add_listener(self.events.append)

    @property
    def sessions(self):
        return sorted(fold(self.events).values(), key=lambda session: session.started)

    @property
    def calls(self):
        return [call for session in self.sessions for call in session.calls]


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(*upstreams, attach=False, remedy=(), limits=DEFAULT_LIMITS, **options):
            args = argparse.Namespace(attach=attach, remedy=remedy)
            return Running(stack.enter_context(proxy_for(args, upstreams, limits, "proxy", **options)))

        yield start
