import base64
import os
import re

import pytest

from portfire.errors import InvalidInput, PortfireError
from tests.builder.jobs import Built, K, job

UPLOAD = f"{K}.file.upload.path"
MOUNTED = "file:///opt/portfire/files"
LARGE = os.urandom(1 << 20)


def mounted(built):
    """The files as the driver sees them."""
    config_map = built.support("-files")
    content = {key: text.encode() for key, text in config_map["data"].items()}
    content |= {key: base64.b64decode(text) for key, text in config_map.get("binaryData", {}).items()}
    [volume] = [each for each in built.pod["spec"]["volumes"] if each["name"] == "portfire-files"]
    return {item["path"]: content[item["key"]] for item in volume["configMap"]["items"]}


def test_small_files_travel_with_the_job(tmp_path):
    files = {"my job.py": b"\xef\xbb\xbfpass\r\n", "a.py": b"a", "b.py": b"", "env.zip": b"PK\x03\xff"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    conf = {
        "spark.submit.pyFiles": "s3a://b/*.zip, ?.py,a.py",
        "spark.archives": f"file://{tmp_path}/env.zip#env",
        "spark.files": "a.py#c.py",
    }
    built = Built(job(tmp_path, conf, "my job.py"))
    assert mounted(built) == files | {"c.py": b"a"}
    assert built.container_of("driver")["args"][-1] == f"{MOUNTED}/my%20job.py"
    assert built.conf["spark.submit.pyFiles"] == f"{MOUNTED}/a.py,{MOUNTED}/b.py,s3a://b/*.zip"
    assert built.conf["spark.archives"] == f"{MOUNTED}/env.zip#env"
    assert built.conf["spark.files"] == f"{MOUNTED}/c.py"


def test_two_files_may_share_a_name(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "job.py").write_text("main")
    (tmp_path / "lib/job.py").write_text("other")
    built = Built(job(tmp_path, {"spark.files": "lib/job.py"}, "job.py"))
    assert mounted(built)[built.conf["spark.files"].removeprefix(f"{MOUNTED}/")] == b"other"
    assert mounted(built)["job.py"] == b"main"


@pytest.fixture
def large(tmp_path):
    (tmp_path / "job.py").write_text("pass")
    (tmp_path / "big data.bin").write_bytes(LARGE)
    return lambda conf, offline=False: job(
        tmp_path, {"spark.files": "big data.bin"} | conf, "job.py", offline=offline
    )


def test_only_what_does_not_fit_is_uploaded(large, tmp_path):
    built = Built(large({UPLOAD: "shared"}))
    [copy] = tmp_path.glob("shared/spark-upload-*/big data.bin")
    assert copy.read_bytes() == LARGE
    assert built.conf["spark.files"] == copy.as_uri()
    assert mounted(built) == {"job.py": b"pass"}


def test_nothing_is_uploaded_offline_or_for_a_job_that_is_refused(large, tmp_path):
    assert "/shared/spark-upload-" in Built(large({UPLOAD: "shared"}, offline=True)).conf["spark.files"]
    with pytest.raises(InvalidInput, match="label"):
        large({UPLOAD: "shared", f"{K}.driver.label.a": "not a label"})
    assert not (tmp_path / "shared").exists()


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({}, f"900 KiB.*{UPLOAD}.*big data.bin"),
        ({UPLOAD: "hdfs:///tmp"}, "hdfs.*copy the files there yourself"),
    ],
)
def test_large_files_need_somewhere_to_go(large, conf, message):
    with pytest.raises(InvalidInput, match=message):
        large(conf)


def s3a(s3, prefix="spark.hadoop.fs.s3a"):
    return {
        f"{prefix}.endpoint": s3.meta.endpoint_url,
        f"{prefix}.access.key": "dummy",
        f"{prefix}.secret.key": "dummy-secret",
    }


@pytest.mark.parametrize("prefix", ["spark.hadoop.fs.s3a", "spark.hadoop.fs.s3a.bucket.jobs"])
def test_an_upload_to_s3_uses_the_jobs_own_endpoint_and_keys(large, s3, prefix):
    s3.create_bucket(Bucket="jobs")
    uri = Built(large(s3a(s3, prefix) | {UPLOAD: "s3a://jobs/spark/"})).conf["spark.files"]
    folder = re.fullmatch(r"s3a://jobs/(spark/spark-upload-[-0-9a-f]{36})/big%20data\.bin", uri)[1]
    assert s3.get_object(Bucket="jobs", Key=f"{folder}/big data.bin")["Body"].read() == LARGE


def test_an_upload_falls_back_on_the_aws_profile(large, s3, tmp_path, monkeypatch):
    s3.create_bucket(Bucket="profile")
    (tmp_path / "aws").write_text("[default]\naws_access_key_id=dummy\naws_secret_access_key=dummy")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws"))
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    large({"spark.hadoop.fs.s3a.endpoint": s3.meta.endpoint_url, UPLOAD: "s3://profile"})
    assert [each["Size"] for each in s3.list_objects(Bucket="profile")["Contents"]] == [len(LARGE)]


def test_a_failed_upload_says_why(large, s3):
    with pytest.raises(PortfireError, match=r"(?s)cannot upload .*big data.bin to s3a://gone/.*NoSuchBucket"):
        large(s3a(s3) | {UPLOAD: "s3a://gone"})
