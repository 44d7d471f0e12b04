import pytest
from hypothesis import given
from hypothesis import strategies as st

from portfire.errors import InvalidInput
from portfire.spec.command_line import CommandLine, from_command_line
from portfire.spec.installation import Submitter
from portfire.spec.policy import Policy, policy
from portfire.spec.properties import format_properties, parse_properties, survives_a_file

MEMORY = "spark.executor.memory"


@pytest.fixture
def parse(tmp_path):
    def parse(env=None, **options):
        by = Submitter(tmp_path, {"SPARK_CONF_DIR": ".", "PATH": "/usr/bin:/bin"} | (env or {}))
        return from_command_line(CommandLine(**options), "job.py", [], by)

    return parse


def test_each_layer_wins_over_those_before_it_and_is_remembered(parse, tmp_path):
    def winner(**options):
        spec = parse({"SPARK_EXECUTOR_MEMORY": "1g"}, **options)
        return spec.conf[MEMORY], spec.origins[MEMORY].rpartition("/")[2]

    assert winner() == ("1g", "$SPARK_EXECUTOR_MEMORY")
    (tmp_path / "spark-defaults.conf").write_text(f"{MEMORY} 2g")
    assert winner() == ("2g", "spark-defaults.conf")
    (tmp_path / "own").write_text(f"{MEMORY}=3g")
    options = {"properties_file": "own", "load_spark_defaults": True}
    assert winner(**options) == ("3g", "own")
    assert winner(**options, conf=[f"{MEMORY}=4g"]) == ("4g", "--conf")
    assert winner(conf=[f"{MEMORY}=4g"], flags={"--executor-memory": "5g"}) == ("5g", "--executor-memory")


@pytest.mark.parametrize(("role", "winner"), [("driver", "2g"), ("executor", "1g")])
def test_a_later_conf_beats_only_the_options_that_sparks_launcher_reads(parse, role, winner):
    flag, key = f"--{role}-memory", f"spark.{role}.memory"
    options = {"flags": {flag: "1g"}, "conf": [f"{key}=2g"]}
    assert parse(**options, typed=[flag, "1g", "-c", f"{key}=2g"]).conf[key] == winner
    assert parse(**options, typed=[f"--conf={key}=2g", f"{flag}=1g"]).conf[key] == "1g"


def test_a_properties_file_from_windows(parse, tmp_path):
    (tmp_path / "own").write_bytes("\ufeffspark.a = é \r\nspark.b=1,\\\r\n  2\r\n".encode())
    assert parse(properties_file="own").conf == {"spark.a": "é", "spark.b": "1,2"}


def test_keys_that_spark_ignores_get_a_note(parse):
    spec = parse(conf=["fs.s3a.endpoint=x"])
    assert (spec.conf, spec.notes) == ({}, ["--conf: Spark ignores keys outside `spark.`: fs.s3a.endpoint"])


def test_portfires_options_are_settings(parse):
    assert policy(parse(flags={"--queue": "etl"}).settings) == Policy(queue="etl")


def test_spark_env_is_run_and_its_failure_is_shown(parse, tmp_path):
    (tmp_path / "spark-env.sh").write_text("echo noise; MASTER=yarn")
    assert parse().master == "yarn"
    (tmp_path / "spark-env.sh").write_text("echo broken >&2; exit 1")
    with pytest.raises(InvalidInput, match=r"spark-env\.sh failed: broken"):
        parse()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conf": ["spark.a"]}, "KEY=VALUE"),
        ({"properties_file": "gone"}, "gone: No such file"),
        ({"properties_file": "."}, "Is a directory"),
        ({"properties_file": "windows"}, "windows: .*backslash"),
        ({"conf": ["spark.portfire.retrys=1"]}, "did you mean retries"),
        ({"flags": {"--retries": "-1"}}, r"\(from --retries\) is '-1'"),
        ({"flags": {"--timeout": "0s"}}, "more than zero"),
        ({"flags": {"--timeout": "soon"}}, "such as 90s"),
    ],
)
def test_bad_options_are_named(parse, tmp_path, options, message):
    (tmp_path / "windows").write_text(r"spark.local.dir=C:\users")
    with pytest.raises(InvalidInput, match=message):
        policy(parse(**options).settings)


@given(st.dictionaries(st.text(), st.text().filter(survives_a_file)))
def test_settings_survive_a_properties_file(values):
    assert parse_properties(format_properties(values), "") == values
