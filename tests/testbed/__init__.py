"""Real Kubernetes and real Spark for the tests, on one machine and without Docker."""

from .cluster import Cluster
from .install import spark_home
from .processes import BedError

__all__ = ["BedError", "Cluster", "spark_home"]
