"""What the queues need to know of a job, read from its spec. Pure."""

import re
from hashlib import blake2b

from msgspec import json
from msgspec.structs import replace

from portfire.api import Submission
from portfire.scheduling.job import RUN_PREFIX, Job
from portfire.spec.job import JobSpec
from portfire.spec.masking import mask_text
from portfire.spec.policy import policy
from portfire.targets import target_of

_VARYING = re.compile(f"{RUN_PREFIX}[a-z0-9]+|[0-9]")
# Schedules, Airflow and Argo end each run's name with a time or a few random characters.
_OF_ONE_RUN = re.compile("[a-z0-9]{5}|[a-z0-9]{8}|[a-z]*[0-9][a-z0-9]*")


def job_of(job_id: str, submission: Submission, user: str | None, now: float) -> Job:
    """Raises InvalidInput for what its target cannot honour."""
    spec = submission.spec
    job = Job(
        id=job_id,
        name=mask_text(spec.name),
        target=submission.target,
        target_kind=submission.target_kind,
        policy=policy(spec.settings),
        submitted_at=now,
        user=user,
    )
    target_of(job.target_kind).check(spec)
    return described(job, spec)


def described(job: Job, spec: JobSpec) -> Job:
    """Raises InvalidInput for a spec whose sizes cannot be read."""
    target = target_of(job.target_kind)
    demand, namespace = target.demand(spec), target.namespace(spec)
    # Dates differ from run to run, but a number of another length is another amount of work.
    arguments = [_VARYING.sub("0", argument) for argument in spec.arguments]
    what = spec.application, spec.main_class, arguments, _stem(spec.name)
    identity = json.encode((job.target, namespace, what, demand.executor, demand.executors))
    series = blake2b(identity, digest_size=8).hexdigest()
    return replace(job, demand=demand, namespace=namespace, series=series)


def _stem(name: str) -> list[str]:
    words = name[:253].split("-")
    while len(words) > 1 and _OF_ONE_RUN.fullmatch(words[-1]):
        words.pop()
    return words
