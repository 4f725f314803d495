"""Calls are counted since a remedy only where there was one."""

import pytest

from driftscope.core.findings import session_findings
from driftscope.core.records import Call, Finding
from driftscope.core.recovery import ON_OWN_WORK
from driftscope.core.session import fold
from driftscope.core.settings import Thresholds


@pytest.mark.parametrize(
    ("data", "statement"), [((ON_OWN_WORK,), "Since the remedy, 4 of 4 calls think"), ((), "Cleared")]
)
def test_a_finding_that_probes_cleared_claims_no_remedy(data, statement):
    cleared = Finding(
        session="s",
        id="f",
        time=0,
        kind="skipped_thinking",
        severity="info",
        statement="Cleared",
        samples=6,
        data=data,
    )
    calls = [Call(session="s", id=f"c{n}", time=n, reasoning_tokens=50) for n in range(1, 5)]
    findings = session_findings(fold([cleared, *calls])["s"], Thresholds())
    assert [each.statement for each in findings if each.kind == cleared.kind] == [statement]
