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
