"""The Subject of an agent CLI's session whose calls go through an attached proxy.

The proxy has the very request, so it asks and edits. The CLI does what needs its terminal or its log.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ...core.subject import Block, Capability, Profile, Question, Reply, Subject, View
from ...core.treatment import Treatment

_OF_THE_CLI: tuple[Capability, ...] = ("fresh", "tell")


class BehindProxySubject(Subject):
    def __init__(self, proxy: Subject, open_cli: Callable[[], Subject]) -> None:
        self._proxy = proxy
        self._open_cli = open_cli
        self._changed = proxy  # the one that made the last change

    @cached_property
    def _cli(self) -> Subject:
        """Opening it copies the transcript, which a probe has no need of."""
        return self._open_cli()

    def profile(self) -> Profile:
        profile = self._proxy.profile()
        return replace(profile, label=f"proxied session {profile.session[:12]}", tool_domain="code")

    def why_not(self, capability: Capability) -> str | None:
        return (self._cli if capability in _OF_THE_CLI else self._proxy).why_not(capability)

    def why_not_try(self, treatment: Treatment) -> str | None:
        return self._proxy.why_not_try(treatment)

    def blocks(self) -> Sequence[Block]:
        return self._proxy.blocks()

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        return self._proxy.ask(question, cancel)

    def replace(self, view: View) -> None:
        self._changed = self._proxy
        self._proxy.replace(view)

    def set_rules(self, rules: str) -> None:
        self._changed = self._proxy
        self._proxy.set_rules(rules)

    def treat(self, treatment: Treatment) -> None:
        self._changed = self._proxy
        self._proxy.treat(treatment)

    def typed(self) -> list[str]:
        return self._cli.typed()

    def open_steps(self) -> list[str]:
        return self._cli.open_steps()

    def approved_plan(self) -> str:
        return self._cli.approved_plan()

    def tell(self, message: str) -> None:
        self._cli.tell(message)

    def start_fresh(self, brief: Path) -> str | None:
        self._changed = self._cli
        return self._cli.start_fresh(brief)

    def fresh_by_hand(self, brief: Path) -> str | None:
        return self._cli.fresh_by_hand(brief)

    def shortfall(self) -> str | None:
        return self._changed.shortfall()

    def reopened(self) -> "BehindProxySubject":
        return BehindProxySubject(self._proxy.reopened(), self._open_cli)

    def close(self) -> None:
        self._proxy.close()
        if "_cli" in self.__dict__:
            self._cli.close()
