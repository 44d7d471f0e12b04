"""One control plane for Apache Spark jobs."""

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Keeps `Workflow` and its imports out of every command's start."""
    if name != "Workflow":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from portfire.authoring import Workflow

    return Workflow
