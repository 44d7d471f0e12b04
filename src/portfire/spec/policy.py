"""Portfire's own job options, which travel as Spark settings under `spark.portfire`."""

from msgspec import Struct

from portfire.errors import did_you_mean
from portfire.spec import units
from portfire.spec.conf import Conf

PREFIX = "spark.portfire"
TARGET = f"{PREFIX}.target"
QUEUE = f"{PREFIX}.queue"
PRIORITY = f"{PREFIX}.priority"
PRESET = f"{PREFIX}.preset"
RETRIES = f"{PREFIX}.retries"
RETRY_INTERVAL = f"{PREFIX}.retryInterval"
SUBMISSION_RETRIES = f"{PREFIX}.submissionRetries"
SUBMISSION_RETRY_INTERVAL = f"{PREFIX}.submissionRetryInterval"
RESTART_ALWAYS = f"{PREFIX}.restartAlways"
TIMEOUT = f"{PREFIX}.timeout"
START_TIMEOUT = f"{PREFIX}.startTimeout"
COLD = f"{PREFIX}.cold"
SUSPEND = f"{PREFIX}.suspend"
TIME_TO_LIVE = f"{PREFIX}.timeToLive"
SPARK_VERSION = f"{PREFIX}.sparkVersion"
EMR_RELEASE = f"{PREFIX}.emrRelease"
EMR_REGISTRY = f"{PREFIX}.emrRegistry"

_KEYS = (
    *(TARGET, QUEUE, PRIORITY, PRESET, RETRIES, RETRY_INTERVAL, SUBMISSION_RETRIES),
    *(
        SUBMISSION_RETRY_INTERVAL,
        RESTART_ALWAYS,
        TIMEOUT,
        START_TIMEOUT,
        COLD,
        SUSPEND,
        TIME_TO_LIVE,
        SPARK_VERSION,
        EMR_RELEASE,
        EMR_REGISTRY,
    ),
)


class Policy(Struct, frozen=True, kw_only=True):
    """When a job may start, stop and run again. Durations are in seconds."""

    queue: str | None = None
    priority: int = 0
    retries: int = 0
    retry_interval: float = 5
    submission_retries: int = 0
    """Further tries after a refusal that is the job's own fault, before any of its code ran."""
    submission_retry_interval: float = 5
    restart_always: bool = False
    timeout: float | None = None
    start_timeout: float = 600
    suspend: bool = False
    time_to_live: float | None = None
    """How long the ended driver is left in place. Without it, for ever."""


def policy(conf: Conf) -> Policy:
    known = [key.removeprefix(f"{PREFIX}.") for key in _KEYS]
    for name in conf.under(PREFIX):
        if name not in known:
            raise conf.invalid(f"{PREFIX}.{name}", f"is not a Portfire setting{did_you_mean(name, known)}")
    if presets := conf.listed(PRESET):
        raise conf.invalid(PRESET, f"names the preset {presets[0]!r}, and no presets are defined")
    conf.flag(COLD)  # the local target reads it
    usual = Policy()
    return Policy(
        queue=conf.text(QUEUE),
        priority=conf.integer(PRIORITY, usual.priority, minimum=-(2**31)),
        retries=conf.integer(RETRIES, usual.retries),
        retry_interval=conf.parsed(RETRY_INTERVAL, _positive_seconds, usual.retry_interval),
        submission_retries=conf.integer(SUBMISSION_RETRIES, usual.submission_retries),
        submission_retry_interval=conf.parsed(
            SUBMISSION_RETRY_INTERVAL, _positive_seconds, usual.submission_retry_interval
        ),
        restart_always=conf.flag(RESTART_ALWAYS),
        timeout=conf.parsed(TIMEOUT, _positive_seconds, usual.timeout),
        start_timeout=conf.parsed(START_TIMEOUT, _positive_seconds, usual.start_timeout),
        suspend=conf.flag(SUSPEND),
        time_to_live=conf.parsed(TIME_TO_LIVE, units.seconds, usual.time_to_live),
    )


def _positive_seconds(text: str) -> float:
    duration = units.seconds(text)
    if not duration:
        raise ValueError("more than zero")
    return duration
