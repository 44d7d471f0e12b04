"""The fields of `sparkoperator.k8s.io/v1beta2` ScheduledSparkApplication."""

from typing import Literal

from msgspec import field

from portfire.kube.objects import Record
from portfire.spec.manifest.models import ApplicationSpec, Count, Model

SCHEDULED = "Scheduled"
FAILED_VALIDATION = "FailedValidation"


class ScheduleSpec(Model, kw_only=True):
    schedule: str
    template: ApplicationSpec
    time_zone: str = ""
    suspend: bool = False
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] = "Allow"
    successful_run_history_limit: Count = 1
    failed_run_history_limit: Count = 1


class Status(Record, frozen=True, omit_defaults=True):
    schedule_state: str = ""
    reason: str = ""
    last_run: str | None = None
    last_run_name: str = ""
    next_run: str | None = None
    past_successful_run_names: list[str] = field(default_factory=list)
    past_failed_run_names: list[str] = field(default_factory=list)
