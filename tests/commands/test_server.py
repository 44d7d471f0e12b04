import os
import re
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

import portfire
from portfire.home import Home
from tests.local.tools import GATED
from tests.user import alive, eventually


def starts(user):
    return (user.home / "server.log").read_text().count(" serves ")


def test_twenty_first_commands_start_one_server_and_run_each_job_once(user):
    user.write("job.py", "echo $1 >>runs; echo $1")
    commands = [user.start("submit", "job.py", n) for n in range(20)]
    assert [command.communicate()[0] for command in commands] == [f"{n}\n" for n in range(20)]
    assert sorted(map(int, (user.folder / "runs").read_text().split())) == list(range(20))
    assert starts(user) == 1


def test_nothing_in_the_home_is_open_to_others(user):
    user.home.mkdir(0o777)
    user.run("submit", user.write("job.py", "echo hi"), umask=0)
    paths = [user.home, *user.home.rglob("*")]
    assert user.home / "server.sock" in paths
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_a_shared_folder_is_refused_and_left_as_it_is(user):
    user.write("notes.txt", "")
    user.folder.chmod(0o755)
    assert "open to other users" in user.refused("jobs", env={"PORTFIRE_HOME": str(user.folder)})
    assert stat.S_IMODE(user.folder.stat().st_mode) == 0o755


def test_a_home_too_deep_for_a_socket_address_works(user):
    user.home /= "d" * 120
    user.env["PORTFIRE_HOME"] = str(user.home)
    assert user.run("submit", user.write("job.py", "echo hi")).stdout == "hi\n"


def test_the_callers_environment_is_erased_when_its_job_ends(user):
    def on_disk():
        return any(b"a-planted-value" in path.read_bytes() for path in user.home.glob("portfire.db*"))

    job = user.submit(user.write("job.py", GATED), env={"PLANTED": "a-planted-value"})
    assert on_disk()
    user.run("kill", job)
    eventually(lambda: not on_disk(), timeout=10)


def test_stop_leaves_jobs_running_for_the_next_server(user):
    assert "no server" in user.run("stop").stderr
    job = user.submit(user.write("job.py", GATED))
    pid = user.server_pid()
    assert "1 unfinished job" in user.run("stop").stderr
    eventually(lambda: not alive(pid), timeout=5)
    user.write("go", "")
    assert user.run("wait", job, check=False).returncode == 7


@pytest.mark.parametrize("command", ["status", "jobs"])
def test_the_first_command_already_shows_an_end_that_no_server_saw(user, command):
    job = user.submit(user.write("job.py", GATED))
    user.until(job, state="running")
    user.crash_server()
    user.write("go", "")
    eventually(lambda: any(user.home.rglob("ended")))
    assert "failed" in user.run(command, *[job] * (command == "status")).stdout


def test_a_private_server_leaves_when_idle_but_not_while_a_job_runs(user):
    user.submit(user.write("job.py", GATED), env={"PORTFIRE_IDLE_TIMEOUT": "100ms"})
    time.sleep(2.5)
    assert alive(user.server_pid())
    user.write("go", "")
    eventually(lambda: not alive(user.server_pid()), timeout=10)


def test_a_server_whose_home_is_deleted_leaves(user):
    user.run("jobs")
    pid = user.server_pid()
    shutil.rmtree(user.home)
    eventually(lambda: not alive(pid), timeout=10)


def test_a_newer_version_replaces_the_server_without_harming_jobs(user, tmp_path):
    newer = shutil.copytree(Path(portfire.__file__).parent, tmp_path / "newer" / "portfire")
    (newer / "__init__.py").write_text('__version__ = "99.0.0"')
    job = user.submit(user.write("job.py", GATED))
    user.run("status", job, env={"PYTHONPATH": str(newer.parent)})
    user.write("go", "")
    assert user.run("wait", job, check=False).returncode == 7
    versions = re.findall(r"Portfire (\S+) serves", (user.home / "server.log").read_text())
    assert versions == [portfire.__version__, "99.0.0"]
    assert (user.folder / "runs").read_text() == "run\n"


def test_a_damaged_store_is_named_and_left_alone(user):
    user.home.mkdir(0o700)
    database = user.write(user.home / "portfire.db", "not a database " * 99)
    assert f"{database}: file is not a database" in user.refused("jobs")
    assert database.read_text() == "not a database " * 99
    database.unlink()


@pytest.fixture
def served(user):
    """The address of a `portfire serve` that took over from a private server with a job."""
    user.submit(user.write("job.py", GATED))
    settings = user.write("settings.yaml", "targets: {mine: {kind: local}}")
    server = user.start("serve", "--listen", "127.0.0.1:0", "--config", settings)
    yield re.search(r"http://\S+", server.stderr.readline())[0]
    user.run("stop")
    assert server.wait(10) == 0


def test_tcp_serves_probes_and_metrics_and_nothing_else(user, served):
    get = build_opener(ProxyHandler({})).open
    assert get(f"{served}/healthz").status == get(f"{served}/readyz").status == 200
    eventually(lambda: b'portfire_jobs{state="running"} 1.0' in get(f"{served}/metrics").read())
    for path, body in (("/v1/jobs", None), ("/v1/jobs", b"{}"), ("/v1/server/stop", b"")):
        with pytest.raises(HTTPError, match="404"):
            get(served + path, body)


def test_commands_use_the_served_settings_and_a_second_serve_is_refused(user, served):
    assert user.json("status", user.submit("--target=mine", "job.py"))["target"] == "mine"
    assert "already runs" in user.refused("serve")
    taken = served.removeprefix("http://")
    other = {"PORTFIRE_HOME": str(user.folder / "other")}
    assert f"cannot listen on {taken}" in user.refused("serve", "--listen", taken, env=other)


def test_commands_import_none_of_the_servers_libraries(user):
    program = "import sys; from portfire.cli import main\ntry: main()\nfinally: print(*sys.modules)"
    line = [sys.executable, "-c", program, "submit", "--no-wait", user.write("job.py", "")]
    modules = subprocess.check_output(line, env=user.env, text=True).split()
    assert "portfire.client.client" in modules
    assert not {"aiohttp", "asyncio", "sqlalchemy", "alembic", "yaml"}.intersection(modules)


def test_the_server_keeps_none_of_its_first_callers_files_open(user):
    reading, writing = os.pipe()
    user.run("jobs", pass_fds=[writing])
    os.close(writing)
    assert os.read(reading, 1) == b""
    assert Home(user.home).try_lock() is None


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_server_keeps_none_of_its_starters_variables(user):
    names = ("LANGCHAIN_API_KEY", "HOMEBREW_TOKEN", "PYTHON_INDEX_PASSWORD", "SSL_CERT_PASSWORD")
    user.run("jobs", env=dict.fromkeys(names, "a-planted-value"))
    assert b"a-planted-value" not in Path(f"/proc/{user.server_pid()}/environ").read_bytes()


def test_a_home_that_cannot_be_located_is_named(user):
    assert "~no-such-user/a" in user.refused("jobs", env={"PORTFIRE_HOME": "~no-such-user/a"})
