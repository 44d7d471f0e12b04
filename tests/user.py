"""Runs the `portfire` command as a user would."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

PORTFIRE = str(Path(sys.executable).with_name("portfire"))


def eventually(condition, timeout=60):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(0.05)
    return value


class User:
    def __init__(self, root):
        self.home = root / "home"
        self.folder = root / "work"
        self.folder.mkdir()
        self.env = os.environ | {"PORTFIRE_HOME": str(self.home)}
        self.prefix = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.home.exists():
            with contextlib.suppress(AssertionError):
                for job in self.json("jobs", "--state=queued,starting,running"):
                    self.run("kill", "--no-wait", job["id"], check=False)
                eventually(lambda: not self.json("jobs", "--state=starting,running"), timeout=40)
            self.run("stop", check=False)

    def on(self, cluster):
        """Gives this user the cluster's kubeconfig and network."""
        self.env |= cluster.env
        self.prefix = cluster.prefix
        return self

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, *args, env=None, **options):
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self.prefix, PORTFIRE, *map(str, args)],
            env=self.env | (env or {}),
            **{"cwd": self.folder, "text": True, **defaults, **options},
        )

    def run(self, *args, check=True, **options):
        process = self.start(*args, **options)
        out, err = process.communicate()
        assert not check or process.returncode == 0, f"exit code {process.returncode}\n{err}\n{out}"
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def refused(self, *args, **options):
        """The message of a command that must fail, and without a traceback."""
        done = self.run(*args, check=False, **options)
        assert done.returncode != 0, done.stdout
        assert "Traceback" not in done.stderr, done.stderr
        return done.stderr

    def json(self, command, *args):
        return json.loads(self.run(command, "--json", *args).stdout)

    def submit(self, *args, **options):
        """The id of a job that is not waited for."""
        return self.run("submit", "--no-wait", *args, **options).stdout.strip()

    def until(self, job_id, timeout=60, **fields):
        """The job's status, once it has these values."""

        def reached():
            job = self.json("status", job_id)
            matches = all(job.get(name) == value for name, value in fields.items())
            assert matches or job["state"] in ("queued", "starting", "running"), job
            return matches and job

        return eventually(reached, timeout)

    def server_pid(self):
        return int((self.home / "server.pid").read_text())

    def crash_server(self):
        os.kill(pid := self.server_pid(), signal.SIGKILL)
        eventually(lambda: not alive(pid))


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and "Z" not in state
