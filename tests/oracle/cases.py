"""Command lines that spark-submit and Portfire must agree on.

Each runs in a folder that holds `FILES`, with the master, the namespace and `COMMON` put in front.
`K.` stands for `spark.kubernetes.`, and `@` for that folder.
"""

import io
import zipfile
from dataclasses import dataclass, field


@dataclass
class Case:
    line: str
    env: dict = field(default_factory=dict)
    since: tuple = (3, 5)
    before: tuple = (99, 0)


def _jar(manifest, padding=b""):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\r\n{manifest}\r\n\r\n")
        jar.writestr("padding", padding)
    return content.getvalue()


TOO_LARGE_TO_ATTACH = "#" * (1 << 20)

FILES = {
    "job.properties": (
        "# a comment\n! another\nspark.app.name   From a file  \nspark.driver.memory=3g\n"
        "spark.executor.memory : 5g\nspark.sql.a=one, \\\n    two\nspark.sql.b=caf\\u00e9 日本 \\t=#:\\\\\n"
        "spark.sql.empty=\nnot.for.spark=1\n"
    ),
    "extra.properties": "spark.driver.memory=6g\nspark.sql.extra=yes\n",
    "conf/spark-defaults.conf": "spark.driver.memory 2g\nspark.executor.cores 3\nspark.sql.default yes\n",
    "conf/spark-env.sh": "export PYSPARK_PYTHON=/from/spark-env/python\n",
    "conf/log4j2.properties": "rootLogger.level = warn\n",
    "conf/metrics.properties": "*.sink.jmx.class=org.apache.spark.metrics.sink.JmxSink\n",
    "conf/workers.template": "left out\n",
    "conf/spark-other.properties": "spark.left.out=1\n",
    "conf/latin1.txt": b"caf\xe9\n",
    "hadoop/core-site.xml": "<configuration></configuration>\n",
    "hadoop/hdfs-site.xml": "<configuration>\n  <!-- café -->\n</configuration>\n",
    "krb5.conf": "[libdefaults]\n  default_realm = EXAMPLE.TEST\n",
    "etl.keytab": b"\x05\x02\x00\x00\xff",
    "ca.pem": "an authority",
    "client.key": "a key",
    "client.crt": "a certificate",
    "driver.yaml": """
apiVersion: v1
kind: Pod
metadata:
  name: overwritten
  labels: {team: data, tier: template}
  annotations: {note: kept}
spec:
  restartPolicy: Always
  priorityClassName: system-cluster-critical
  serviceAccountName: from-template
  nodeSelector: {disk: ssd, zone: template}
  imagePullSecrets: [{name: from-template}]
  tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]
  initContainers: [{name: fetch, image: busybox, command: [sh, -c, "true"]}]
  volumes: [{name: spark-local-dir-fast, emptyDir: {sizeLimit: 1Gi}}]
  containers:
    - {name: proxy, image: envoy, ports: [{containerPort: 9901}]}
    - name: main
      image: overwritten
      imagePullPolicy: Always
      env: [{name: FIRST, value: "1"}]
      securityContext: {runAsUser: 185, allowPrivilegeEscalation: true}
      resources:
        requests: {memory: 1Mi, ephemeral-storage: 1Gi}
        limits: {cpu: 8, ephemeral-storage: 2Gi}
      volumeMounts: [{name: spark-local-dir-fast, mountPath: /fast}]
    - {name: logs, image: fluent-bit}
""",
    "executor.yaml": """
apiVersion: v1
kind: Pod
metadata: {labels: {team: data}}
spec:
  containers: [{name: worker, env: [{name: MODE, value: "on"}]}]
  tolerations: [{key: spot, operator: Exists}]
""",
    "bare.json": '{"apiVersion": "v1", "kind": "Pod", "spec": {"hostNetwork": true}}',
    "big.py": TOO_LARGE_TO_ATTACH,
    "lib/one.py": TOO_LARGE_TO_ATTACH,
    "lib/two.py": TOO_LARGE_TO_ATTACH,
    "table.csv": TOO_LARGE_TO_ATTACH,
    "env.zip": _jar("", TOO_LARGE_TO_ATTACH),
    "app.jar": _jar("Main-Class: com.example.Fol\r\n ded", TOO_LARGE_TO_ATTACH),
}

COMMON = "--conf K.container.image=spark:test --conf K.submission.waitAppCompletion=false"
PY = "local:///opt/job.py"
JAR = "--class org.example.Main local:///opt/job.jar"
VOLUMES = "--conf K.driver.volumes"

CASES = {
    "python": Case(PY),
    "jar": Case(f"{JAR} 10"),
    "r": Case("local:///opt/job.R input"),
    "class in the image": Case("--class org.example.Main spark-internal"),
    "options with spaces": Case(
        "--name Nightly --driver-memory 2g --driver-cores 2 --executor-memory 3G --executor-cores 4"
        " --num-executors 5 --driver-java-options '-Da=1 -Db=\"x y\"' --driver-class-path /opt/a.jar:/opt/b"
        f" --driver-library-path /opt/native {JAR}"
    ),
    "options with equals signs": Case(
        "--name=9_Lives.. --driver-memory=1500m --num-executors=1 --conf=spark.sql.a=b=c -c spark.sql.b="
        " --class=org.example.Main --proxy-user=root local:///opt/job.jar"
    ),
    "arguments pass untouched": Case(f"{PY} --conf a=b --help '' 'two words' -- -v '$HOME' é --name=x"),
    "properties file": Case(f"--properties-file job.properties {PY}", {"SPARK_CONF_DIR": "@/conf"}),
    "conf folder": Case(PY, {"SPARK_CONF_DIR": "@/conf", "SPARK_EXECUTOR_CORES": "7"}),
    "precedence": Case(
        "--conf spark.driver.memory=5g --driver-memory 4g --conf spark.executor.memory=1g"
        " --conf spark.executor.memory=2g --name first --name last --conf other.key=1"
        f" --properties-file job.properties --load-spark-defaults {JAR}",
        {"SPARK_CONF_DIR": "@/conf"},
        since=(4, 0),
    ),
    "a later conf beats some options": Case(
        "--driver-memory 4g --conf spark.driver.memory=5g --executor-memory 4g -c spark.executor.memory=5g"
        " --driver-java-options -Da --conf spark.driver.extraJavaOptions=-Db"
        " --driver-class-path /a --conf spark.driver.extraClassPath=/b"
        " --driver-library-path /a --conf spark.driver.extraLibraryPath=/b"
        f" --driver-cores 2 --conf spark.driver.cores=3 --name a --conf spark.app.name=b {PY}"
    ),
    "extra properties file": Case(
        f"--properties-file job.properties --extra-properties-file extra.properties {PY}", since=(4, 2)
    ),
    "environment": Case(
        PY,
        {
            "SPARK_DRIVER_MEMORY": "2g",
            "SPARK_EXECUTOR_MEMORY": "3g",
            "SPARK_EXECUTOR_CORES": "2",
            "SPARK_USER": "ada",
            "PYSPARK_PYTHON": "/venv/python",
            "SPARK_LOCAL_DIRS": "/scratch",
        },
    ),
    "long name": Case(f"--name '_Très long: {'name and more ' * 6}' {PY}"),
    "service name at the limit": Case(f"--name {'n' * 35} {PY}"),
    "overhead factors and devices": Case(
        "--driver-memory 10g --conf spark.driver.memoryOverheadFactor=0.25 --conf K.memoryOverheadFactor=0.3"
        " --conf K.driver.request.cores=500m --conf K.driver.limit.cores=1.5"
        " --conf spark.driver.resource.gpu.amount=2 --conf spark.driver.resource.gpu.vendor=nvidia.com"
        f" --conf spark.memory.offHeap.enabled=true --conf spark.memory.offHeap.size=1g {PY}"
    ),
    "stated overhead": Case(
        "--conf spark.driver.memory=2048 --conf spark.driver.memoryOverhead=1Gb"
        f" --conf spark.pyspark.python=/a/python --conf spark.pyspark.driver.python=/b/python {PY}"
    ),
    "binary suffixes": Case(f"--driver-memory 2Gi --executor-memory 512MiB {PY}", since=(4, 2)),
    "least overhead": Case(f"--conf spark.driver.minMemoryOverhead=700m {JAR}"),
    "labels, selectors and images": Case(
        "--conf K.driver.label.team=data --conf K.executor.label.team=data --conf K.driver.pod.name=fixed"
        " --conf K.driver.annotation.example.com/id=id-{{APP_ID}} --conf K.node.selector.zone=a"
        " --conf K.node.selector.disk=hdd --conf K.driver.node.selector.disk=ssd"
        " --conf K.scheduler.name=all --conf K.driver.scheduler.name=own"
        " --conf K.driver.container.image=own:1 --conf K.container.image.pullPolicy=Always"
        " --conf 'K.container.image.pullSecrets=one, two' --conf K.driverEnv.A=1 --conf K.driverEnv.B="
        f" --conf spark.executorEnv.C=3 --conf K.authenticate.driver.serviceAccountName=spark {PY}"
    ),
    "placeholders and excluded steps": Case(
        "--conf K.driver.label.id={{APP_ID}} --conf K.container.image=spark:{{SPARK_VERSION}}"
        " --conf K.driver.pod.excludedFeatureSteps=org.apache.spark.deploy.k8s.features.LocalDirsFeatureStep,"
        "org.apache.spark.deploy.k8s.features.NetworkPolicyFeatureStep"
        f" --conf K.securityContext.allowPrivilegeEscalation=true {PY}",
        since=(4, 1),
    ),
    "ports and service": Case(
        "--conf spark.driver.port=7000 --conf spark.blockManager.port=7001 --conf spark.ui.port=4050"
        " --conf spark.connect.grpc.binding.port=15010 --conf spark.driver.host=dropped"
        " --conf K.driver.service.label.team=data --conf K.driver.service.annotation.note=x"
        " --conf K.driver.service.ipFamilyPolicy=PreferDualStack"
        f" --conf K.driver.service.publishNotReadyAddresses=true {JAR}"
    ),
    "secrets": Case(
        "--conf K.driver.secrets.db=/mnt/db --conf K.driver.secrets.api=/mnt/api"
        " --conf K.executor.secrets.db=/mnt/db --conf K.driver.secretKeyRef.PASSWORD=db:password"
        f" --conf spark.hadoop.fs.s3a.secret.key=hunter2hunter2 {PY}"
    ),
    "driver credentials": Case(
        "--conf K.authenticate.driver.oauthToken=a-token --conf K.authenticate.driver.caCertFile=@/ca.pem"
        " --conf K.authenticate.driver.clientKeyFile=@/client.key"
        " --conf K.authenticate.driver.clientCertFile=@/client.crt"
        f" --conf K.authenticate.driver.serviceAccountName=spark {PY}"
    ),
    "volumes": Case(
        f"{VOLUMES}.hostPath.host.mount.path=/host {VOLUMES}.hostPath.host.options.path=/var/host"
        f" {VOLUMES}.hostPath.host.mount.readOnly=true"
        f" {VOLUMES}.emptyDir.shm.mount.path=/dev/shm {VOLUMES}.emptyDir.shm.options.medium=Memory"
        f" {VOLUMES}.emptyDir.shm.options.sizeLimit=1Gi"
        f" {VOLUMES}.nfs.share.mount.path=/share {VOLUMES}.nfs.share.mount.subPath=team"
        f" {VOLUMES}.nfs.share.options.server=nfs.test {VOLUMES}.nfs.share.options.path=/export"
        f" {VOLUMES}.persistentVolumeClaim.data.mount.path=/data"
        f" {VOLUMES}.persistentVolumeClaim.data.mount.readOnly=true"
        f" {VOLUMES}.persistentVolumeClaim.data.options.claimName=data {PY}"
    ),
    "claim on demand": Case(
        " ".join(
            f"{VOLUMES}.persistentVolumeClaim.spark-local-dir-1.{setting}"
            for setting in (
                "mount.path=/spill",
                "options.claimName=OnDemand",
                "options.storageClass=fast",
                "options.sizeLimit=10Gi",
            )
        )
        + f" {JAR}"
    ),
    "volume options of Spark 4": Case(
        " ".join(
            f"{VOLUMES}.{setting}"
            for setting in (
                "hostPath.h.mount.path=/h",
                "hostPath.h.mount.subPathExpr=$(SPARK_USER)",
                "hostPath.h.options.path=/h",
                "hostPath.h.options.type=DirectoryOrCreate",
                "persistentVolumeClaim.c.mount.path=/c",
                "persistentVolumeClaim.c.options.claimName=named",
                "persistentVolumeClaim.c.options.storageClass=fast",
                "persistentVolumeClaim.c.options.sizeLimit=1Gi",
                "persistentVolumeClaim.c.label.team=data",
                "persistentVolumeClaim.c.annotation.note=x",
            )
        )
        + f" --conf K.legacy.useReadWriteOnceAccessMode=true {PY}",
        since=(4, 0),
    ),
    "scratch in memory": Case(f"--conf spark.local.dir=/a,/b --conf K.local.dirs.tmpfs=true {PY}"),
    "templates": Case(
        "--conf K.driver.podTemplateFile=driver.yaml --conf K.driver.podTemplateContainerName=main"
        " --conf K.executor.podTemplateFile=@/executor.yaml --conf K.driver.label.tier=conf"
        f" --conf K.node.selector.zone=a --conf K.container.image.pullSecrets=from-conf {PY}"
    ),
    "template's first container": Case(f"--conf K.driver.podTemplateFile=file://@/driver.yaml {JAR}"),
    "template with no container": Case(f"--conf K.driver.podTemplateFile=bare.json {PY}"),
    "hadoop folder": Case(PY, {"HADOOP_CONF_DIR": "@/hadoop"}),
    "kerberos with a keytab": Case(
        f"--principal etl --keytab @/etl.keytab --conf K.kerberos.krb5.path=@/krb5.conf {PY}"
    ),
    "kerberos with tokens": Case(
        "--conf K.kerberos.tokenSecret.name=tokens --conf K.kerberos.tokenSecret.itemKey=hdfs"
        f" --conf K.kerberos.krb5.configMapName=krb5 --conf K.hadoop.configMapName=hadoop {JAR}"
    ),
    "keytab in the image": Case(
        f"--conf spark.yarn.principal=etl --conf spark.yarn.keytab=local:///etc/etl.keytab {PY}"
    ),
    "dynamic allocation": Case(
        "--conf spark.dynamicAllocation.enabled=true --conf spark.dynamicAllocation.maxExecutors=9"
        " --conf spark.dynamicAllocation.shuffleTracking.enabled=true --num-executors 0"
        f" --total-executor-cores 8 --supervise {PY}"
    ),
    "dependencies in the image": Case(
        "--jars local:///opt/a.jar,local:///opt/b.jar --files local:///opt/a.txt#b.txt"
        f" --py-files local:///opt/lib.zip --archives local:///opt/env.tgz#env {JAR}"
    ),
    "uploaded python": Case(
        "--conf K.file.upload.path=file:@/uploads --py-files 'local:///opt/lib.zip,lib/on*.py,lib/two.py'"
        " --files table.csv --archives env.zip#env big.py"
    ),
    "uploaded jar names its class": Case(
        "--conf K.file.upload.path=file://@/uploads --jars local:///opt/a.jar app.jar 1"
    ),
}

REFUSED = {
    "a fraction as memory": Case(f"--driver-memory 2.5g {PY}"),
    "binary suffixes": Case(f"--driver-memory 2Gi {PY}", before=(4, 2)),
    "no executors": Case(f"--num-executors 0 {PY}"),
    "a reserved label": Case(f"--conf K.driver.label.spark-role=boss {PY}"),
    "a bind address": Case(f"--conf spark.driver.bindAddress=0.0.0.0 {PY}"),
}
