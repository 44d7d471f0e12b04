import time

import pytest

from portfire.spec.job import Extras, JobSpec
from portfire.spec.masking import MASK, mask_arguments, mask_job, mask_message, mask_text, mask_value


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("spark.hadoop.fs.s3a.access.key", "S"),
        ("spark.hadoop.fs.azure.account.key.logs.dfs.core.windows.net", "S"),
        ("spark.executorEnv.DB_PASS", "S"),
        ("spark.kafka.sasl.jaas.config", "S"),
        ("spark.kubernetes.authenticate.driver.oauthToken", "S"),
        ("spark.url", "jdbc:postgresql://db/x?user=a&password=S&ssl=true"),
        ("spark.url", "https://ada:S@host/x"),
        ("spark.driver.extraJavaOptions", "-Da=1 -Dapi.key=S -Db=2"),
    ],
)
def test_a_secret_is_masked_and_the_rest_kept(name, value):
    assert mask_value(name, value.replace("S", "hunter2")) == value.replace("S", MASK)


@pytest.mark.parametrize(
    "name",
    [
        "spark.kubernetes.driver.secrets.db",
        "spark.kubernetes.container.image.pullSecrets",
        "spark.hadoop.fs.s3a.aws.credentials.provider",
        "spark.authenticate.secret.file",
        "spark.ml.tokenizer",
        "spark.shuffle.sort.bypassMergeThreshold",
    ],
)
def test_what_only_refers_to_a_secret_is_shown(name):
    assert mask_value(name, "shown") == "shown"


def test_arguments():
    masked = mask_arguments(["--password", "a", "--token=b", "password", "c"])
    assert masked == ["--password", MASK, f"--token={MASK}", "password", "c"]


def test_files():
    spec = JobSpec(
        application="a.py",
        conf_files={"a.properties": "db.password hunter2\nb.password = hunter2\nlevel = warn"},
        hadoop_files={"core-site.xml": "<name>fs.s3a.secret.key</name>\n<value>hunter2</value>"},
        files={"a.json": b'{"client_secret": "hunter2"}', "a.jks": b"\0hunter2", "a.zip": b"\0token=x"},
    )
    masked = mask_job(spec)
    assert "hunter2" not in repr(masked)
    assert masked.conf_files["a.properties"].endswith("level = warn")
    assert masked.files["a.zip"] == spec.files["a.zip"]


def test_a_message_that_quotes_a_secret():
    spec = JobSpec(application="a.py", arguments=["--token", "swordfish"], conf={"spark.secret": "hunter2"})
    assert mask_message("bad hunter2 or swordfish", spec) == f"bad {MASK} or {MASK}"


@pytest.mark.parametrize("unit", ["a", "token", "a.", "://a:", "<name>secret"])
def test_long_text_takes_no_long_time(unit):
    started = time.process_time()
    mask_text(unit * (200_000 // len(unit)))
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    "job",
    [
        {"arguments": ["--password=hunter22"]},
        {"arguments": ["jdbc:pg://user:hunter22@host/db"]},
        {"conf": {"spark.driver.extraJavaOptions": "-Xss4m -Ddb.password='hunter22'"}},
        {"extras": Extras("app", driver_env=[{"name": "DB_PASSWORD", "value": "hunter22"}])},
    ],
)
def test_a_secret_is_masked_where_a_message_quotes_it_bare(job):
    assert mask_message("hunter22 is wrong", JobSpec(application="a.py", **job)) == "******** is wrong"
