"""The settings that both the client and the builder act on."""

from portfire.spec.conf import K8S

NAMESPACE = f"{K8S}.namespace"
IMAGE = f"{K8S}.container.image"
DRIVER_AUTH = f"{K8S}.authenticate.driver"
SERVICE_ACCOUNT = f"{DRIVER_AUTH}.serviceAccountName"
UPLOAD_PATH = f"{K8S}.file.upload.path"
HADOOP_CONFIG_MAP = f"{K8S}.hadoop.configMapName"

KEYTAB = "spark.kerberos.keytab"
PRINCIPAL = "spark.kerberos.principal"
KEYTABS = (KEYTAB, "spark.yarn.keytab")
PRINCIPALS = (PRINCIPAL, "spark.yarn.principal")
KRB5_FILE = f"{K8S}.kerberos.krb5.path"
KRB5_CONFIG_MAP = f"{K8S}.kerberos.krb5.configMapName"
TOKEN_SECRET = f"{K8S}.kerberos.tokenSecret.name"
TOKEN_ITEM = f"{K8S}.kerberos.tokenSecret.itemKey"

FEATURE_STEPS = f"{K8S}.driver.pod.featureSteps"
EXCLUDED_STEPS = f"{K8S}.driver.pod.excludedFeatureSteps"
STEP_PACKAGE = "org.apache.spark.deploy.k8s.features"
VOLCANO_STEP = f"{STEP_PACKAGE}.VolcanoFeatureStep"
POD_GROUP_FILE = f"{K8S}.scheduler.volcano.podGroupTemplateFile"
COSCHEDULERS = ("scheduler-plugins", "kube-scheduler")
"""The values of `batchScheduler` that stand for the coscheduling plugin."""

CREDENTIAL_FILES = {"caCertFile": "ca-cert", "clientKeyFile": "client-key", "clientCertFile": "client-cert"}
"""The settings below `DRIVER_AUTH` that name a file, with that file's key in the driver's Secret."""
