"""Asks one probe now and then in the running sessions. Does nothing until `[schedule]` sets `pooled`."""

import time

from ...core.control import Control
from ...core.errors import DriftscopeError
from ...probes.schedule import DailyMeter, Schedule
from ..actions.targets import stored_target
from ..jobs import Job, JobContext
from ..summaries.rows import Row, RowFeed, collector_status

_PROBLEM = "schedule/pooled"
# Later, the session's entry may have left the prompt cache, and a probe would cost ten times more.
_WARM_SECONDS = 180
_REST_AFTER_FAILING = 3600


class PoolJob(Job):
    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        self._feed = RowFeed(self.store, limit=1000)
        self._failed: dict[str, float] = {}  # when, by session

    def tick(self) -> None:
        schedule = self.context.settings.table(Schedule)
        if not schedule.pooled:
            self.context.problems.pop(_PROBLEM, None)
            return
        from ...probes.pool import is_wanted

        status = collector_status(self.store)
        for row in self._feed.changed():
            now = time.time()
            is_live = row.origin == "shim" or (status is not None and row.id in status.running)
            is_resting = now - self._failed.get(row.id, 0) < _REST_AFTER_FAILING
            if not is_live or is_resting or row.simulated or now - row.updated > _WARM_SECONDS:
                continue
            if self.context.stopping.is_set() or DailyMeter(self.store, schedule).exhausted():
                return
            if is_wanted(self.store, row.id, row.context_tokens or 0):
                with self.apart("pooled", row.id):
                    problem = self._probe(row, schedule)
                    self.context.set_problem(
                        _PROBLEM, problem and f"a pooled probe of {row.id[:8]}: {problem}"
                    )

    def _probe(self, row: Row, schedule: Schedule) -> str:
        """Returns what went wrong, if anything."""
        from ...probes import pool
        from ..actions.probing import ProbingOptions, run_on, setup_for

        self._failed[row.id] = time.time()
        with (
            stored_target(self.store, row.id, self.context.settings) as target,
            self.cancellation() as cancel,
        ):
            try:
                setup = setup_for(target, ProbingOptions())
                run = run_on(setup, Control(cancel=cancel), "pooled", DailyMeter(self.store, schedule))
                pool.add_one(run)
            except DriftscopeError as error:
                # An app that has exited, or never attached, is not there to be probed.
                return "" if row.origin == "shim" and not target.subject_opened else str(error)
            if run.runner.stopped:
                return run.runner.stopped.reason
        del self._failed[row.id]
        return ""
