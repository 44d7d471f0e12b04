"""Installs the programs that the test bed runs, on first use."""

import contextlib
import fcntl
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from .processes import BedError, run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "portfire-dev/testbed"
SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
ARM = platform.machine() == "aarch64"

KUBERNETES_VERSION = "1.34"
KUBERNETES_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl")
KUBERNETES_BIN = CACHE / f"kubernetes-{KUBERNETES_VERSION}-bin"
CNI_BIN = "/usr/lib/cni"


@contextlib.contextmanager
def _locked(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """A folder of the cache, filled once by `build` however many processes ask, and never seen half made."""
    folder, partial = CACHE / name, CACHE / f"{name}.partial"
    with _locked(name):
        if not folder.exists():
            print(f"test bed: preparing {folder}", file=sys.stderr)
            if partial.exists():
                # An interrupted bootstrap may have left /dev or /proc mounted inside.
                run("rm", "-rf", *(["--one-file-system"] if sys.platform == "linux" else []), partial)
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder


def spark_home(version: str) -> Path:
    """A folder usable as SPARK_HOME, holding that release of pyspark."""
    if not re.fullmatch(r"\d+\.\d+\.\d+[.\w]*", version):
        raise ValueError(f"not a pyspark release: {version!r}")

    def build(folder: Path) -> None:
        options = ("--no-deps", "--python", sys.executable, "--target", folder)
        run(SCRIPTS / "uv", "pip", "install", *options, f"pyspark=={version}")

    return cached(f"pyspark-{version}", build) / "pyspark"


def require_root_on_linux() -> None:
    if sys.platform != "linux":
        raise BedError("the Kubernetes test bed needs Linux; `scripts/test quick` runs without it")
    if os.geteuid() != 0:
        raise BedError("the Kubernetes test bed needs root; `scripts/test quick` runs without it")


def apt(providers: dict[str, str]) -> None:
    """Install the package of each program or file that is missing.

    Looking for files rather than packages keeps apt from replacing, say, Docker's own containerd.
    """
    with _locked("apt"):
        missing = [name for file, name in providers.items() if not (shutil.which(file) or _is_file(file))]
        if not missing:
            return
        if not shutil.which("apt-get"):
            raise BedError(f"the test bed needs Debian or Ubuntu, to install {', '.join(missing)}")
        print(f"test bed: installing {', '.join(missing)}", file=sys.stderr)
        run("apt-get", "update", "-qq")
        install = ("apt-get", "install", "-y", "-qq", "--no-install-recommends", "--no-remove")
        run("env", "DEBIAN_FRONTEND=noninteractive", *install, *missing)


def _is_file(name: str) -> bool:
    return os.path.isabs(name) and os.path.exists(name)


def install_control_plane() -> None:
    """etcd, and conda-forge's Kubernetes. That is built for x86-64, so on Arm it runs under qemu."""
    libraries = "/usr/x86_64-linux-gnu"
    emulation = {"qemu-x86_64-static": "qemu-user-static", f"{libraries}/lib/libc.so.6": "libc6-amd64-cross"}
    apt({"etcd": "etcd-server", "openssl": "openssl"} | (emulation if ARM else {}))

    def build(folder: Path) -> None:
        prefix = CACHE / f"kubernetes-{KUBERNETES_VERSION}"
        specs = [f"kubernetes-{part}={KUBERNETES_VERSION}" for part in ("server", "client")]
        run(SCRIPTS / "uv", "run", SCRIPTS / "conda_forge.py", "--platform=linux-64", prefix, *specs)
        emulator = ["qemu-x86_64-static", "-L", libraries] if ARM else []
        for name in KUBERNETES_PROGRAMS:
            command = shlex.join([*emulator, str(prefix / "bin" / name)])
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)

    cached(KUBERNETES_BIN.name, build)


def install_container_runtime() -> None:
    apt(
        {
            "containerd": "containerd",
            "runc": "runc",
            f"{CNI_BIN}/bridge": "containernetworking-plugins",
            "ip": "iproute2",
        }
    )
