"""A SparkApplication's status, in Kubeflow's terms."""

from msgspec import Struct, field

from portfire.kube.objects import Record

SUBMITTED = "SUBMITTED"
RUNNING = "RUNNING"
SUCCEEDING = "SUCCEEDING"
FAILING = "FAILING"
COMPLETED = "COMPLETED"
FAILED = "FAILED"
SUBMISSION_FAILED = "SUBMISSION_FAILED"
PENDING_RERUN = "PENDING_RERUN"
INVALIDATING = "INVALIDATING"
SUSPENDING = "SUSPENDING"
SUSPENDED = "SUSPENDED"
RESUMING = "RESUMING"
PENDING = "PENDING"
"""Of executors alone."""

ENDED = (COMPLETED, FAILED)


class ApplicationState(Record, frozen=True):
    state: str
    error_message: str = ""


class DriverInfo(Struct, frozen=True, omit_defaults=True):
    pod_name: str = field(default="", name="podName")
    ui_service: str = field(default="", name="webUIServiceName")
    ui_address: str = field(default="", name="webUIAddress")
    ui_port: int = field(default=0, name="webUIPort")
    ingress: str = field(default="", name="webUIIngressName")
    ingress_address: str = field(default="", name="webUIIngressAddress")


class Status(Record, frozen=True):
    application_state: ApplicationState = ApplicationState("")
    spark_application_id: str = ""
    submission_id: str = field(default="", name="submissionID")
    submission_attempts: int = 0
    execution_attempts: int = 0
    last_submission_attempt_time: str | None = None
    termination_time: str | None = None
    driver_info: DriverInfo = DriverInfo()
    executor_state: dict[str, str] = field(default_factory=dict)

    @property
    def state(self) -> str:
        return self.application_state.state
