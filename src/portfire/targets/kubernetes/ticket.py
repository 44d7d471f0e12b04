"""Kubeflow's submission id, which is on an application's status, its pods and its Services.

Kubeflow's CRD prunes status fields that it does not know, and an annotation would cost a second write. So
Portfire's submission ids are UUIDs of version 8 (custom) whose digits hold what a restart needs to know.
"""

import re
from hashlib import sha256

from msgspec import Struct

from portfire.scheduling.job import job_id_for
from portfire.targets.kubernetes.names import as_uuid

SUBMISSION_LABEL = "sparkoperator.k8s.io/submission-id"
LAUNCHED_LABEL = "sparkoperator.k8s.io/launched-by-spark-operator"

GENERATIONS = 1 << 12
_OWN = re.compile("([0-9a-f]{12})8([0-9a-f]{3})8([0-9a-f]{5})([0-9a-f]{3})([0-9a-f]{7})")


class Edition(Struct, frozen=True):
    """Which state of an application's spec a run is of."""

    generation: int
    """Modulo `GENERATIONS`."""
    digest: str
    """Seven hexadecimal digits."""


class Ticket(Struct, frozen=True):
    run: str
    """Fifteen hexadecimal digits, shared by all attempts until the application is edited or resumed."""
    attempt: int
    edition: Edition | None
    """None for another operator's."""

    @staticmethod
    def read(submission_id: str) -> "Ticket":
        if not (own := _OWN.fullmatch(submission_id.replace("-", ""))):
            return Ticket(run_for(submission_id), 1, None)
        return Ticket(own[1] + own[2], int(own[3], 16), Edition(int(own[4], 16), own[5]))

    def __str__(self) -> str:
        assert self.edition
        stamp = f"{self.attempt % (1 << 20):05x}{self.edition.generation:03x}{self.edition.digest}"
        return as_uuid(f"{self.run[:12]}8{self.run[12:]}8{stamp}")

    def job_id(self, namespace: str, application: str) -> str:
        """Copying a status or a label to another application cannot make two share a job."""
        return job_id_for(f"{namespace}/{application}/{self.run}")


def run_for(seed: str) -> str:
    return sha256(seed.encode()).hexdigest()[:15]
