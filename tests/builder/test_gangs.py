import json

import pytest

from tests.builder.jobs import Built, K, application, job

# The driver asks for 512 + 384 MiB, and each executor for 2048 + 819 + 256.
SIZES = {
    "driver": {"coreRequest": "500m", "memory": "512m"},
    "executor": {"cores": 2, "memory": "2g", "instances": 3},
    "sparkConf": {"spark.executor.pyspark.memory": "256m"},
}
TOTAL = {"cpu": "6500m", "memory": f"{896 + 3 * 3123}Mi"}


def gang(folder, scheduler, options=None, **fields):
    return Built(
        application(folder, SIZES | {"batchScheduler": scheduler, "batchSchedulerOptions": options} | fields)
    )


def container(name, **requests):
    return {"name": name, "image": name, "resources": {"requests": requests}}


def test_volcano(tmp_path):
    built = gang(tmp_path, "volcano", {"queue": "etl", "priorityClassName": "high"})
    assert built.support("spark-app-pg")["spec"] == {
        "minMember": 1,
        "minResources": TOTAL,
        "queue": "etl",
        "priorityClassName": "high",
    }
    key = "scheduling.k8s.io/group-name"
    assert (
        built.pod["metadata"]["annotations"][key]
        == built.conf[f"{K}.executor.annotation.{key}"]
        == "spark-app-pg"
    )
    assert built.pod["spec"]["schedulerName"] == built.conf[f"{K}.executor.scheduler.name"] == "volcano"


def test_stated_resources_replace_the_sum(tmp_path):
    built = gang(tmp_path, "volcano", {"resources": {"cpu": 9}})
    assert built.support("-pg")["spec"]["minResources"] == {"cpu": "9"}


def test_sidecars_init_containers_and_devices_count_as_the_scheduler_counts_them(tmp_path):
    staying = container("mesh", cpu="100m") | {"restartPolicy": "Always"}
    driver = {"initContainers": [staying, container("fetch", cpu="4", memory="1Mi")]}
    executor = {
        "instances": 2,
        "gpu": {"name": "nvidia.com/gpu", "quantity": 1},
        "sidecars": [{"name": "logs", "image": "logs", "resources": {"limits": {"memory": "1Gi"}}}],
    }
    built = gang(tmp_path, "volcano", driver=driver, executor=executor, sparkConf={})
    assert built.support("-pg")["spec"]["minResources"] == {
        "cpu": "6100m",
        "memory": f"{1433 + 2 * (1433 + 1024)}Mi",
        "nvidia.com/gpu": "2",
    }


def test_scheduler_plugins(tmp_path):
    built = gang(tmp_path, "scheduler-plugins")
    assert built.support("app-pg")["spec"] == {"minMember": 1, "minResources": TOTAL}
    key = "scheduling.x-k8s.io/pod-group"
    assert built.pod["metadata"]["labels"][key] == built.conf[f"{K}.executor.label.{key}"] == "app-pg"


def test_yunikorn(tmp_path):
    tolerations = [{"key": "spot", "operator": "Exists"}]
    executor = SIZES["executor"] | {"tolerations": tolerations, "labels": {"team": "data"}}
    built = gang(tmp_path, "yunikorn", {"queue": "root.etl"}, executor=executor, nodeSelector={"zone": "a"})
    annotations = built.pod["metadata"]["annotations"]
    own = {"sparkoperator.k8s.io/app-name": "app"}
    assert json.loads(annotations["yunikorn.apache.org/task-groups"]) == [
        {
            "name": "spark-driver",
            "minMember": 1,
            "minResource": {"cpu": "500m", "memory": "896Mi"},
            "nodeSelector": {"zone": "a"},
            "labels": own,
        },
        {
            "name": "spark-executor",
            "minMember": 3,
            "minResource": {"cpu": "2", "memory": "3123Mi"},
            "nodeSelector": {"zone": "a"},
            "tolerations": tolerations,
            "labels": own | {"team": "data"},
        },
    ]
    assert annotations["yunikorn.apache.org/task-group-name"] == "spark-driver"
    assert built.conf[f"{K}.executor.annotation.yunikorn.apache.org/task-group-name"] == "spark-executor"
    assert built.pod["metadata"]["labels"]["queue"] == built.conf[f"{K}.executor.label.queue"] == "root.etl"


@pytest.mark.parametrize(("initial", "members"), [(None, [1]), (4, [1, 4])])
def test_dynamic_allocation_reserves_its_first_executors(tmp_path, initial, members):
    dynamic = {"enabled": True, "initialExecutors": initial}
    built = gang(tmp_path, "yunikorn", executor={}, dynamicAllocation=dynamic)
    groups = json.loads(built.pod["metadata"]["annotations"]["yunikorn.apache.org/task-groups"])
    assert [group["minMember"] for group in groups] == members


def test_another_scheduler_is_only_a_name(tmp_path):
    built = gang(tmp_path, "mine", {"queue": "etl"}, driver={"schedulerName": "loses"})
    assert built.pod["spec"]["schedulerName"] == "mine"
    assert all(each["kind"] != "PodGroup" for each in built.submission.supports)
    assert built.spec.notes == ["spec.batchSchedulerOptions.queue has no effect with mine"]


def test_sparks_volcano_step_needs_no_jvm(tmp_path):
    (tmp_path / "group.yaml").write_text("kind: PodGroup\nspec: {minMember: 1, queue: etl}")
    conf = {
        f"{K}.driver.pod.featureSteps": "org.apache.spark.deploy.k8s.features.VolcanoFeatureStep",
        f"{K}.scheduler.volcano.podGroupTemplateFile": "group.yaml",
    }
    built = Built(job(tmp_path, conf))
    name = f"{built.submission.app_id}-podgroup"
    assert built.support(name)["spec"] == {"minMember": 1, "queue": "etl"}
    assert built.pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == name
