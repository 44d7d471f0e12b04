"""The one description of a job, which every way in produces and every target reads."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from portfire.spec.conf import Conf
from portfire.spec.files import FILE_LISTS, dependency, is_local

Json = dict[str, Any]
Role = Literal["driver", "executor"]
ROLES: tuple[Role, Role] = ("driver", "executor")
SHELLS = ("spark-shell", "pyspark-shell", "sparkr-shell", "connect-shell")

DEFAULT = "Portfire's default"
"""The origin of values that yield to every other layer."""
RUN = "run"
"""The key in `JobSpec.place` of the workflow's run that the job is part of."""


class Gang(Struct, omit_defaults=True):
    """A hand-off to a batch scheduler."""

    scheduler: str
    queue: str | None = None
    priority_class: str | None = None
    resources: dict[str, str] = {}


class Extras(Struct, omit_defaults=True):
    """What a SparkApplication asks of Kubernetes beyond Spark's own settings and templates."""

    name: str
    """The application's name, from which the fixed object names derive."""
    objects: list[Json] = []
    """Services, Ingresses and the like, created beside the driver."""
    driver_env: list[Json] = []
    """Goes after Spark's own variables, so that it wins clashes and can refer to them."""
    driver_sidecars: list[Json] = []
    driver_memory_limit: str | None = None
    spark_config_map: str | None = None
    gang: Gang | None = None
    manifest: Json = {}
    """The application as it was written in a file, for an operator to be given."""
    file_secrets: list[str] = []
    """The Secrets that hold the job's files, where `portfire submit` made its application."""
    kueue_queue: str | None = None
    """The application's label says so. Its pods do not inherit that."""


class Operated(Struct):
    """The SparkApplication that an operator runs as this job."""

    owner: Json
    """An owner reference to it."""
    ticket: str
    """The submission id of any one attempt, from which the others' follow."""


class JobSpec(Struct, omit_defaults=True, kw_only=True):
    application: str
    main_class: str | None = None
    arguments: list[str] = []
    proxy_user: str | None = None
    conf: dict[str, str] = {}
    origins: dict[str, str] = {}
    """For each setting, the option, file or field that gave its value."""
    spark_version: str | None = None
    templates: dict[Role, Json] = {}
    files: dict[str, bytes] = {}
    """The content of local files, by the path or URI under which the job names them."""
    uploads: dict[str, str] = {}
    """Where the local files that were too large to attach went, by their local URIs."""
    conf_files: dict[str, str] = {}
    """Files that go beside spark.properties, such as log4j2.properties."""
    hadoop_files: dict[str, str] | None = None
    submitter_env: dict[str, str] = {}
    """The few variables of the submitter's that spark-submit builds into a driver pod."""
    extras: Extras | None = None
    operated: Operated | None = None
    place: dict[str, str] = {}
    """What the target pinned at submission, such as the folder or the kubeconfig context."""
    notes: list[str] = field(default_factory=list)
    """What the job asks for and will not get. Shown at submission and in its status."""
    secrets: list[str] = []
    """Texts to mask wherever they stand, such as the values of a workflow's secret parameters."""

    @property
    def settings(self) -> Conf:
        return Conf(self.conf, self.origins)

    @property
    def language(self) -> Literal["python", "r", "java"]:
        """Spark tells the language by the application's name alone."""
        if self.application.endswith(".py") or self.application == "pyspark-shell":
            return "python"
        if self.application.endswith((".R", ".r")) or self.application == "sparkr-shell":
            return "r"
        return "java"

    @property
    def name(self) -> str:
        return self.conf.get("spark.app.name") or self.main_class or self.application.rpartition("/")[2]

    @property
    def master(self) -> str:
        return self.conf.get("spark.master", "")

    @property
    def in_cluster_mode(self) -> bool:
        return self.conf.get("spark.submit.deployMode") == "cluster"

    @property
    def has_local_application(self) -> bool:
        """Spark's shells, and `spark-internal` for a class that is in the image, name no file."""
        return is_local(self.application) and self.application not in ("spark-internal", *SHELLS)

    @property
    def local_dependencies(self) -> list[str]:
        """The application and the listed files, where they are on the submitter's machine."""
        listed = [dependency(key, uri)[0] for key in FILE_LISTS for uri in self.settings.listed(key)]
        own = [self.application] if self.has_local_application else []
        return list(dict.fromkeys([*own, *filter(is_local, listed)]))

    def overlaid(self, values: Mapping[str, str], origin: str) -> "JobSpec":
        """This job under a layer of settings that win over its own."""
        return replace(
            self, conf={**self.conf, **values}, origins=self.origins | dict.fromkeys(values, origin)
        )

    def underlaid(self, values: Mapping[str, str], origin: str) -> "JobSpec":
        """This job over a layer of settings that only fill its gaps."""
        gaps = {key: value for key, value in values.items() if self.origins.get(key, DEFAULT) == DEFAULT}
        return self.overlaid(gaps, origin)

    def without(self, *keys: str) -> "JobSpec":
        return replace(
            self,
            conf={key: value for key, value in self.conf.items() if key not in keys},
            origins={key: origin for key, origin in self.origins.items() if key not in keys},
        )

    def noting(self, *notes: str) -> "JobSpec":
        return replace(self, notes=[*self.notes, *notes])
