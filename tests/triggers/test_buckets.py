from msgspec import json

from portfire.engine.triggers.bucket import Bucket
from portfire.targets.buckets import BucketAccess
from portfire.workflows.triggering.names import Selection
from portfire.workflows.triggers import Trigger


def test_a_folders_marker_covers_its_partitions(s3):
    access = BucketAccess("s3", "marked", {"endpoint": s3.meta.endpoint_url}, ("dummy", "dummy-secret", None))
    bucket = Bucket("s3://marked", Selection(Trigger(marker="_SUCCESS"), []), json.encode(access))
    s3.create_bucket(Bucket="marked")
    for key, body in (("a/_SUCCESS", b""), ("a/day=1/part", b"1"), ("b/part", b"1")):
        s3.put_object(Bucket="marked", Key=key, Body=body)
    files = list(bucket.changes())
    assert {file.path: bucket.marked(file) for file in files} == {"a/day=1/part": True, "b/part": False}
    assert [file.path for file in bucket.changes(also={"b/part"})] == ["b/part"]
    s3.delete_object(Bucket="marked", Key="b/part")
    assert [bucket.stamp(file.path) for file in files] == [files[0].stamp, None]


def test_objects_run_once_each_with_the_callers_credentials(desk, s3):
    def put(*keys, body=b"data"):
        for key in keys:
            s3.put_object(Bucket="landing", Key=key, Body=body)

    desk.user.env |= {
        "AWS_ENDPOINT_URL": s3.meta.endpoint_url,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    }
    desk.write(
        {"t": {"files": "s3a://landing/in", "pollEvery": "100ms"}},
        ["${file}", "${fileSize}", "s3://landing/in/out"],
    )
    assert "NoSuchBucket" in desk.user.refused("workflow", "deploy", "flow.yaml")
    s3.create_bucket(Bucket="landing")
    put("in/old")
    desk("deploy", "flow.yaml", "--max-runs=1")
    upload = {"Bucket": "landing", "Key": "in/parts"}
    upload["UploadId"] = s3.create_multipart_upload(**upload)["UploadId"]
    tag = s3.upload_part(**upload, PartNumber=1, Body=b"12345")["ETag"]
    put("in/folder/", body=b"")
    put("inside", "in/out/part-0", "in/_temporary/a", "in/a[1]", "in/é 100%+#.csv")
    desk.ran(1)
    assert "in/a[1]: Spark would misread" in desk.until(waiting=0)["problems"][0]

    desk.user.crash_server()
    s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": [{"PartNumber": 1, "ETag": tag}]})
    desk("list")
    desk.ran(2)
    put("in/old", body=b"rewritten")
    assert [line.rpartition(" ")[0] for line in desk.settled(3)] == [
        "s3a://landing/in/é 100%+#.csv 4",
        "s3a://landing/in/parts 5",
        "s3a://landing/in/old 9",
    ]
