"""The collector: whichever process holds the store's lock runs the jobs. Another takes over when it goes."""

import fcntl
import importlib
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from ..jobs import Job, JobContext, run_job

Maker = Callable[[JobContext], Job]
# Named, to be imported on their own threads, so that the screen does not wait for them.
READING_JOBS = {
    "settings": "collector.settings:SettingsJob",
    "transcripts": "sources.transcripts:TranscriptJob",
    "summaries": "summaries.job:SummaryJob",
    "status": "collector.status:StatusJob",
    "incidents": "collector.incidents:IncidentJob",
    "losses": "collector.losses:LossJob",
    "trends": "collector.trends:TrendJob",
}
ALL_JOBS = READING_JOBS | {
    "retention": "collector.retention:RetentionJob",
    "receiver": "collector.otlp:ReceiverJob",
    "export": "collector.otlp:ExportJob",
    "schedule": "automation.probe_job:ScheduleJob",
    "pool": "automation.pool_job:PoolJob",
    "mitigation": "automation.mitigation_job:MitigationJob",
    "alerts": "alerts.job:AlertJob",
}
_importing = threading.Lock()


class Collector:
    def __init__(self, context: JobContext, jobs: Mapping[str, str | Maker] = ALL_JOBS) -> None:
        # Read when a job first imports gRPC. Its fork handlers would print over the screen for each
        # child that we start, and they serve only children that go on using gRPC (grpc/grpc#37642).
        os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
        self.context, self._jobs = context, jobs
        self.collecting = threading.Event()
        self._thread = threading.Thread(target=self._run, name="collector", daemon=True)

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def stop(self) -> None:
        self.context.stopping.set()
        if self._thread.ident is not None:
            self._thread.join(10)

    def _run(self) -> None:
        try:
            lock = os.open(_lock_file(self.context.store.path), os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            self.context.set_problem("collector", f"cannot start: {error}")
            return
        try:
            while not _try_lock(lock):
                if self.context.stopping.wait(1):
                    return
            with suppress(OSError):
                os.utime(lock)
            self.collecting.set()
            threads = [
                threading.Thread(
                    target=run_job, args=(name, _maker(job), self.context), name=name, daemon=True
                )
                for name, job in self._jobs.items()
            ]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        finally:
            os.close(lock)


def collecting_since(store_file: Path) -> float | None:
    """When the process that holds this store's lock took it. None if there is none that we may know of."""
    try:
        with _lock_file(store_file).open("rb") as lock:
            return None if _try_lock(lock.fileno()) else os.fstat(lock.fileno()).st_mtime
    except OSError:
        return None


def _lock_file(store_file: Path) -> Path:
    return store_file.with_suffix(".lock")


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _maker(job: str | Maker) -> Maker:
    if not isinstance(job, str):
        return job
    module, name = job.split(":")

    def make(context: JobContext) -> Job:
        with _importing:
            kind = getattr(importlib.import_module(f"..{module}", __package__), name)
        return kind(context)

    return make
