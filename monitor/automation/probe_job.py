"""Runs scheduled probes on the sessions that are running. Does nothing until `[schedule]` asks for it."""

from ...core.control import Control
from ...core.errors import DriftscopeError
from ...probes.schedule import DailyMeter, Position, Schedule, claim_if_due
from ..actions.targets import stored_target
from ..jobs import Job, JobContext
from ..summaries.rows import Row, RowFeed, collector_status

_BUDGET = "schedule/budget"
_LAST_RUN = "schedule/run"


class ScheduleJob(Job):
    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        self._feed = RowFeed(self.store, limit=1000)
        self._waiting: dict[str, Row] = {}

    def tick(self) -> None:
        schedule = self.context.settings.table(Schedule)
        problems = self.context.problems
        problems.pop(_BUDGET, None)
        if not schedule.enabled:
            problems.pop(_LAST_RUN, None)
            return
        self._waiting |= {row.id: row for row in self._feed.changed() if row.origin != "otlp"}
        status = collector_status(self.store)
        for row in list(self._waiting.values()):
            if DailyMeter(self.store, schedule).exhausted():
                problems[_BUDGET] = "scheduled probes wait for tomorrow: today's budget is spent"
                return
            if self.context.stopping.is_set():
                return
            if row.origin == "shim" or (status and row.id in status.running):
                del self._waiting[row.id]
                with self.apart("schedule", row.id):
                    self._probe_if_due(row, schedule)

    def _probe_if_due(self, row: Row, schedule: Schedule) -> None:
        suspect = any(finding.severity == "suspect" for finding in row.findings)
        if not claim_if_due(
            self.store, schedule, row.id, Position(row.turns, row.context_tokens or 0, suspect)
        ):
            return
        problem = self._probe(row, schedule)
        self.context.set_problem(_LAST_RUN, problem and f"scheduled probes of {row.id[:8]}: {problem}")

    def _probe(self, row: Row, schedule: Schedule) -> str:
        """Returns what went wrong, if anything."""
        from ..actions import probe

        options = probe.ProbeOptions(
            max_samples=schedule.samples_a_run, action="schedule", budget=DailyMeter(self.store, schedule)
        )
        with (
            stored_target(self.store, row.id, self.context.settings) as target,
            self.cancellation() as cancel,
        ):
            try:
                report = probe.prepare(target, options).run(Control(cancel=cancel))
            except DriftscopeError as error:
                # An app that has exited, or never attached, is not there to be probed.
                return "" if row.origin == "shim" and not target.subject_opened else str(error)
        if report.stopped or not report.result.length.samples:
            return " ".join(report.result.notes[-2:])
        return ""
