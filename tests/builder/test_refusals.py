import zipfile

import pytest

from portfire.errors import InvalidInput
from tests.builder.jobs import K, application, job

HOST = f"{K}.driver.volumes.hostPath"
CLAIM = f"{K}.executor.volumes.persistentVolumeClaim.c"
STEPS = "org.apache.spark.deploy.k8s.features"

SETTINGS = [
    ({f"{K}.container.image": None}, "the driver has no image"),
    ({f"{K}.container.image": None, f"{K}.driver.container.image": "x"}, "the executor has no image"),
    ({f"{K}.container.image.pullPolicy": "Sometimes"}, "pullPolicy .from --conf. is 'Sometimes'.*Always"),
    ({f"{K}.driver.pod.featureSteps": "com.example.Step"}, "com.example.Step.*JVM.*podTemplateFile"),
    ({f"{K}.driver.pod.excludedFeatureSteps": f"{STEPS}.BasicDriverFeatureStep"}, "no driver pod"),
    ({f"{K}.driver.podTemplateFile": "s3a://b/pod.yaml"}, "podTemplateFile.*download it"),
    ({f"{K}.executor.podTemplateFile": "gone.yaml"}, "podTemplateFile.*gone.yaml: No such file"),
    ({"spark.hadoop.hadoop.security.authentication": "Kerberos"}, "ticket cache.*--keytab"),
    ({"spark.kerberos.principal": "etl"}, "needs spark.kerberos.keytab"),
    ({f"{K}.kerberos.tokenSecret.name": "t"}, "needs .*itemKey"),
    ({"spark.submit.deployMode": "client"}, "must be cluster"),
    ({"spark.remote": "sc://localhost"}, "spark.remote.*cannot be combined"),
    ({"spark.driver.bindAddress": "0.0.0.0"}, "bindAddress.*cannot be set"),
    ({"spark.driver.memory": "1.5g"}, "spark.driver.memory .from --conf. is '1.5g'"),
    ({"spark.executor.memory": "2Gi", "spark.portfire.sparkVersion": "4.1.0"}, "from 4.2; write 2g"),
    ({"spark.executor.cores": "0"}, "spark.executor.cores"),
    ({"spark.executor.instances": "0"}, "spark.executor.instances"),
    ({"spark.ui.port": "70000"}, "spark.ui.port.*65535"),
    ({"spark.executor.resource.gpu.amount": "1"}, "needs spark.executor.resource.gpu.vendor"),
    ({"spark.executor.cores": "4", f"{K}.executor.limit.cores": "1200m"}, "less than the 4 cores"),
    ({f"{K}.pyspark.pythonVersion": "2"}, "must be 3"),
    ({f"{K}.executor.label.spark-role": "x"}, "reserved"),
    ({f"{K}.driver.label.portfire.io/job": "x"}, "reserved"),
    ({f"{K}.executor.label.owner": "a@b"}, "label.owner.*label's value"),
    ({f"{K}.node.selector.a b": "x"}, "label's name"),
    ({f"{K}.namespace": "../kube-system"}, "namespace.*lower-case"),
    ({f"{K}.driver.pod.name": "Upper"}, "pod.name.*lower-case"),
    ({f"{K}.executor.secretKeyRef.A": "no-key"}, "SECRET:KEY"),
    ({f"{HOST}.h.mount.path": "/h"}, "hostPath.h.options.path must be set"),
    ({f"{K}.driver.volumes.configMap.c.mount.path": "/c"}, "pod template"),
    (
        {f"{HOST}.{name}.{key}": "/same" for name in "ab" for key in ("mount.path", "options.path")},
        "where a is mounted too",
    ),
    (
        {f"{CLAIM}.mount.path": "/c", f"{CLAIM}.options.claimName": "c", f"{CLAIM}.options.sizeLimit": "10"},
        "such as 10Gi",
    ),
    ({f"{K}.driver.secrets.s": "/opt/spark/conf"}, "mounts both s-volume and spark-conf-volume-driver"),
    ({"spark.sql.huge": "x" * (1 << 20)}, "spark.properties.*1,024 KiB"),
    ({"spark.files": "gone.txt"}, "spark.files .*gone.txt is not a file.*local://"),
    ({"spark.submit.pyFiles": "."}, "is a folder"),
    ({"spark.files": "a#../b"}, "plain file name"),
    ({"spark.jars": "lib/*.jar"}, "matches no file"),
]


@pytest.mark.parametrize(("conf", "message"), SETTINGS, ids=[message for _, message in SETTINGS])
def test_a_bad_setting_is_named(tmp_path, conf, message):
    with pytest.raises(InvalidInput, match=message):
        job(tmp_path, conf)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"application": "s3a://b/app.jar"}, "needs --class"),
        ({"application": "pyspark-shell"}, "a shell in cluster mode"),
        (
            {
                "application": "spark-internal",
                "main_class": "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2",
            },
            "the Thrift server",
        ),
        ({"proxy_user": "ada", "conf": {"spark.kerberos.principal": "etl"}}, "--proxy-user"),
        ({"env": {"HADOOP_CONF_DIR": "gone"}}, "HADOOP_CONF_DIR is gone"),
        ({"env": {"HADOOP_CONF_DIR": "."}, "conf": {f"{K}.hadoop.configMapName": "h"}}, "unset one"),
    ],
)
def test_a_bad_command_line_is_named(tmp_path, options, message):
    with pytest.raises(InvalidInput, match=message):
        job(tmp_path, **options)


def test_kerberos_in_the_hadoop_folder_needs_a_keytab_unless_commented_out(tmp_path):
    entry = "<property><name>hadoop.security.authentication</name>\n<value>kerberos</value></property>"
    site, env = tmp_path / "core-site.xml", {"HADOOP_CONF_DIR": "."}
    site.write_text(f"<configuration><!-- {entry} --></configuration>")
    job(tmp_path, env=env)
    site.write_text(f"<configuration>{entry}</configuration>")
    job(tmp_path, {"spark.kerberos.principal": "etl", "spark.kerberos.keytab": "local:///k"}, env=env)
    with pytest.raises(InvalidInput, match="ticket cache"):
        job(tmp_path, env=env)


def test_a_local_jar_must_name_its_class(tmp_path):
    zipfile.ZipFile(tmp_path / "empty.jar", "w").close()
    (tmp_path / "job.ipynb").write_text("{}")
    with pytest.raises(InvalidInput, match="no Main-Class"):
        job(tmp_path, application="empty.jar")
    with pytest.raises(InvalidInput, match="cannot be read as a jar"):
        job(tmp_path, application="job.ipynb")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("kind: Deployment", "must be a Pod"),
        ("spec:\n  tolerationz: []", r"pod.yaml:2: spec.tolerationz .* did you mean tolerations\?"),
        (
            "spec: {containers: [{volumeMounts: [{name: v, mountPath: /v}]}]}",
            "volume v, which the pod does not",
        ),
        ("- 1", "must be a mapping"),
    ],
)
def test_a_bad_template_is_named(tmp_path, template, message):
    (tmp_path / "pod.yaml").write_text(template)
    with pytest.raises(InvalidInput, match=message):
        job(tmp_path, {f"{K}.driver.podTemplateFile": "pod.yaml"})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sparkConf": {f"{K}.executor.podTemplateFile": "/x.yaml"}}, "spec.executor.template"),
        ({"driver": {"memory": "2g", "memoryLimit": "2g"}}, "memoryLimit is 2048Mi, less than the 2867Mi"),
        ({"mainApplicationFile": "file:///opt/job.py"}, "write local://"),
    ],
)
def test_a_bad_manifest_is_named(tmp_path, fields, message):
    with pytest.raises(InvalidInput, match=message):
        application(tmp_path, fields)


@pytest.mark.parametrize(
    ("conf", "note"),
    [
        ({"spark.cores.max": "8"}, "use --num-executors"),
        ({"spark.portfire.sparkVersion": "latest"}, "'latest' is not a Spark version"),
        ({"spark.portfire.sparkVersion": "2.4.5"}, "built as for Spark 3"),
        (
            {"spark.portfire.sparkVersion": "3.5.1", "spark.driver.minMemoryOverhead": "1g"},
            "before Spark 4.0",
        ),
        (
            {f"{K}.authenticate.driver.oauthToken": "t", f"{K}.authenticate.driver.serviceAccountName": "a"},
            "serviceAccountName does not apply",
        ),
        (
            {
                f"{HOST}.h.mount.path": "/h",
                f"{HOST}.h.options.path": "/h",
                f"{HOST}.h.mount.readonly": "true",
            },
            "did you mean mount.readOnly?",
        ),
    ],
)
def test_a_setting_with_no_effect_gets_a_note(tmp_path, conf, note):
    [only] = job(tmp_path, conf).notes
    assert note in only
