"""What a run's steps have printed, picked out of its jobs' logs."""

from collections.abc import Iterator

from portfire.driver.protocol import output_prefix, step_of
from portfire.engine.engine import Engine
from portfire.engine.following import pieces
from portfire.errors import InvalidInput, did_you_mean
from portfire.scheduling.job import attempt_id
from portfire.workflows.messages import Printed, Watch
from portfire.workflows.run import Launch, Run

_LONGEST_LINE = 4 << 20


class OutputReader:
    def __init__(self, engine: Engine, run: Run, watch: Watch) -> None:
        if watch.step is not None and watch.step not in run.steps:
            raise InvalidInput(f"{run.id} has no step {watch.step!r}{did_you_mean(watch.step, run.steps)}")
        self._engine = engine
        self._step = watch.step
        self._read = dict(watch.read)
        self._done = set(range(watch.skip_jobs))

    async def fetch(self, run: Run) -> None:
        """A runner's log is streamed all along, for its reports. Any other job's has to be asked for."""
        for launch in run.live:
            job = self._engine.store.find(launch.job) if launch.plain else None
            if job and (attempt := self._engine.run_of(job.id, job.attempts)):
                await attempt.fetch_log()

    def read(self, run: Run) -> Iterator[Printed]:
        """What is new since the last call."""
        for index, launch in enumerate(run.launches):
            if index in self._done or (self._step is not None and self._step not in launch.steps):
                continue
            if job := self._engine.store.find(launch.job):
                for number in range(1, job.attempts + 1):
                    yield from self._of_attempt(launch, number, job.finished or number < job.attempts)
                if job.finished:
                    self._done.add(index)

    def _of_attempt(self, launch: Launch, number: int, whole: bool) -> Iterator[Printed]:
        key, rest = attempt_id(launch.job, number), b""
        path = self._engine.home.attempt_folder(launch.job, number) / "stdout"
        for data in pieces(path, self._read.get(key, 0)):
            data = rest + data
            end = data.rfind(b"\n") + 1 or (len(data) if len(data) > _LONGEST_LINE else 0)
            rest = data[end:]
            if end:
                yield self._printed(launch, key, data[:end])
        if rest and whole:
            yield self._printed(launch, key, rest)

    def _printed(self, launch: Launch, key: str, data: bytes) -> Printed:
        self._read[key] = self._read.get(key, 0) + len(data)
        lines = data.removesuffix(b"\n").split(b"\n")
        if launch.plain:
            prefix = output_prefix(launch.steps[0]) if self._step is None else b""
            lines = [prefix + line for line in lines]
        elif self._step is None:
            own = set(launch.steps)
            lines = [line for line in lines if step_of(line) in own]
        else:
            prefix = output_prefix(self._step)
            lines = [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]
        return Printed(b"".join(line + b"\n" for line in lines), key, self._read[key])
