"""Builds the Spark and pause images, and keeps them unpacked so that a node has them at once."""

import hashlib
import json
import os
import platform
import shutil
import tempfile
from pathlib import Path

from .install import ARM, apt, cached, spark_home
from .processes import Daemons, run

SPARK_VERSION = "4.3.0"
SPARK_IMAGE = "localhost/spark:test"
PAUSE_IMAGE = "localhost/pause:test"

ENTRYPOINT = Path(__file__).with_name("entrypoint.sh")
COMMANDS = {SPARK_IMAGE: ["/opt/entrypoint.sh"], PAUSE_IMAGE: ["/usr/bin/tini", "--", "sleep", "infinity"]}
APT_SOURCES = ("sources.list", "sources.list.d/debian.sources", "sources.list.d/ubuntu.sources")


def copy_image_store(destination: Path) -> None:
    """Make `destination` a containerd root that holds both images."""
    store = cached(f"images-{_key()}", _build) / "store"
    # Layers are never written to, so clusters can share them. The databases are each cluster's own.
    same_disk = store.stat().st_dev == destination.parent.stat().st_dev
    run("cp", "-al" if same_disk else "-a", store, destination)
    for database in store.glob("*/*.db"):
        copy = destination / database.relative_to(store)
        copy.unlink()
        shutil.copy(database, copy)


def _key() -> str:
    """Covers all that shapes the store: this recipe with its Spark version, and what it reads and runs."""
    inputs = (Path(__file__).read_text(), ENTRYPOINT.read_text(), _suite(), run("containerd", "--version"))
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:12]


def _suite() -> str:
    """The image is of the machine's own distribution, whose mirrors and keys are known to work."""
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def _build(folder: Path) -> None:
    scratch = folder / "scratch"
    scratch.mkdir()
    _bootstrap(scratch / "root")
    _add_spark(scratch / "root")
    _unpack(_archive(scratch / "root"), folder / "store")
    shutil.rmtree(scratch)


def _bootstrap(root: Path) -> None:
    apt({"mmdebstrap": "mmdebstrap"})
    run("apt-get", "update", "-qq")
    java = min(run("apt-cache", "search", "--names-only", "^openjdk-(17|21)-jre-headless$").splitlines())
    # With none of these files, mmdebstrap picks the distribution's default mirror.
    sources = [file for name in APT_SOURCES if (file := Path("/etc/apt", name)).exists()]
    packages = f"{java.split()[0]},python3,tini,procps"
    run("mmdebstrap", "--variant=essential", f"--include={packages}", _suite(), root, *sources)


def _add_spark(root: Path) -> None:
    """Lay Spark out as its official images do."""
    home = root / "opt/spark"
    for part in ("jars", "bin", "sbin", "python", "examples"):
        shutil.copytree(spark_home(SPARK_VERSION) / part, home / part)
    (home / "RELEASE").touch()
    (home / "work-dir").mkdir()
    shutil.copy(ENTRYPOINT, root / "opt")
    run("chmod", "-R", "a+rX", root / "opt")
    os.chmod(root / "opt/entrypoint.sh", 0o755)
    os.chmod(home / "work-dir", 0o777)
    with (root / "etc/passwd").open("a") as passwd:
        passwd.write("spark:x:185:185::/opt/spark/work-dir:/bin/sh\n")


def _archive(root: Path) -> Path:
    """Both images, over one shared layer, in the format of `docker save`."""
    folder = root.parent
    run("tar", "-C", root, "-cf", folder / "layer.tar", ".")
    with (folder / "layer.tar").open("rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    manifest = []
    for number, (image, command) in enumerate(COMMANDS.items()):
        config = {
            "architecture": "arm64" if ARM else "amd64",
            "os": "linux",
            "config": {
                "Entrypoint": command,
                "WorkingDir": "/opt/spark/work-dir",
                "Env": ["PATH=/usr/bin:/usr/sbin", "SPARK_HOME=/opt/spark"],
            },
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        (folder / f"{number}.json").write_text(json.dumps(config))
        manifest.append({"Config": f"{number}.json", "RepoTags": [image], "Layers": ["layer.tar"]})
    (folder / "manifest.json").write_text(json.dumps(manifest))
    configs = [entry["Config"] for entry in manifest]
    run("tar", "-cf", "images.tar", "layer.tar", "manifest.json", *configs, cwd=folder)
    return folder / "images.tar"


def _unpack(archive: Path, store: Path) -> None:
    """Have a short-lived containerd import the archive into `store`."""
    # Not in the cache, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        socket = folder / "containerd.sock"
        (folder / "config.toml").write_text('version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n')
        paths = (f"--root={store}", f"--state={folder}/state", f"--address={socket}")
        daemons = Daemons(folder)
        try:
            daemons.start("containerd", ["containerd", "--config=config.toml", *paths])
            daemons.wait_for("containerd", socket.exists)
            run("ctr", "-a", socket, "-n", "k8s.io", "images", "import", archive)
        finally:
            daemons.stop_all()
