"""`status` and `jobs` on a full store, against a nearly empty one."""

from contextlib import ExitStack, closing

from msgspec.structs import replace

from benchmarks.timing import Comparison, medians, timed
from portfire.home import Home
from portfire.scheduling.job import job_id_for
from portfire.store.store import Batch, Store
from tests.local.tools import shell_spark
from tests.user import User

SIZES = (10, 100_000, 1_000_000)


def compare(folder, rounds):
    with ExitStack() as stack:
        users = [stack.enter_context(_with_jobs(folder / str(size), size)) for size in SIZES]
        oldest = job_id_for("1")

        def after_stop(user):
            user.run("stop")
            return timed(user.run, "jobs")()

        measures = {
            "`status`": lambda user: timed(user.run, "status", oldest),
            "`jobs`": lambda user: timed(user.run, "jobs"),
            "`jobs` with no server": lambda user: lambda: after_stop(user),
        }
        for what, measure in measures.items():
            few, *many = medians(rounds, *map(measure, users))
            for size, seconds in zip(SIZES[1:], many, strict=True):
                yield Comparison(f"{what}, {size:,} jobs stored against 10", seconds, few, slower_by=1.5)


def _with_jobs(folder, size):
    """Runs one job, and stores copies of its records."""
    folder.mkdir()
    user = User(folder)
    user.run("submit", user.write("job.py", ""), env={"SPARK_HOME": str(shell_spark(folder / "spark"))})
    user.run("stop")
    with closing(Store(Home(user.home).database)) as store:
        (job,) = store.newest(1)
        spec = store.spec(job.id)
        for first in range(1, size, 50_000):
            batch = Batch()
            for number in range(first, min(first + 50_000, size)):
                batch.save(copy := replace(job, id=job_id_for(str(number))))
                batch.specs[copy.id] = spec
            store.commit(batch)
    return user
