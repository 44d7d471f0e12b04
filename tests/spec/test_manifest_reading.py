import contextlib
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from portfire.errors import InvalidInput
from portfire.spec.documents import dump, load_document
from portfire.spec.manifest.models import ApplicationSpec
from portfire.spec.manifest.reading import parse_application, read_manifest
from portfire.spec.shapes import conform, shape_of
from tests.builder.jobs import manifest, prepared, submitter

HEAD = """\
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: app}
spec:
  mainApplicationFile: local:///job.py
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "app.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifest(path)

    return read


def test_unquoted_scalars_arrive_as_they_were_typed(read):
    [spec] = read(HEAD + "  sparkVersion: 3.10\n  arguments: [007, on, 1e3, 2024-01-01, 12:30]\n")
    assert spec.arguments == ["007", "on", "1e3", "2024-01-01", "12:30"]
    assert spec.conf["spark.portfire.sparkVersion"] == "3.10"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + HEAD.replace("\n", "\r\n").encode(),
        f"---\n# nothing\n---\n{HEAD}...\n",
        json.dumps(yaml.safe_load(HEAD), indent="\t"),
        json.dumps({"kind": "List", "items": [yaml.safe_load(HEAD)]}),
        HEAD + "  driver:\n  deps: null\nstatus: {applicationState: {state: COMPLETED}}\n",
    ],
    ids=["from Windows", "among empty documents", "as JSON", "in a List", "from kubectl get"],
)
def test_other_forms_of_a_file_mean_the_same(read, saved):
    assert read(saved) == read(HEAD)


def test_applications_among_other_documents(read):
    first, second = read(f"kind: ConfigMap\n---\n{HEAD}---\n{HEAD.replace('app}', 'two}')}")
    assert (first.name, second.name) == ("app", "two")
    assert "(ConfigMap) are left to kubectl" in first.notes[0]


def test_a_setting_with_no_value_gets_a_note(read):
    [spec] = read(HEAD + "  sparkConf:\n    spark.a:\n    spark.b: ''\n")
    assert (spec.conf.get("spark.a"), spec.conf["spark.b"]) == (None, "")
    assert "app.yaml:7: spec.sparkConf.spark.a is left out" in spec.notes[0]


def test_anchors_and_merges(read):
    [spec] = read(HEAD + "  driver: &pod {cores: 2, memory: 2g}\n  executor: {memory: 4g, <<: *pod}\n")
    assert (spec.conf["spark.executor.cores"], spec.conf["spark.executor.memory"]) == ("2", "4g")


def test_every_misspelt_field_is_named_with_its_line_and_the_nearest_right_one(read):
    with pytest.raises(InvalidInput) as refusal:
        read(HEAD + "  sparkconf: {}\n  driver:\n    memroy: 1g\n    tolerations: [{efect: x}]\n")
    assert [line.partition("app.yaml:")[2] for line in str(refusal.value).splitlines()] == [
        "6: spec.sparkconf is not a known field; did you mean sparkConf?",
        "8: spec.driver.memroy is not a known field; did you mean memory?",
        "9: spec.driver.tolerations[0].efect is not a known field; did you mean effect?",
    ]


def test_a_pod_field_of_a_newer_kubernetes_passes_and_a_misplaced_one_does_not(read):
    [spec] = read(HEAD + "  driver: {template: {spec: {zzz: 1, securityContext: {privileged: true}}}}\n")
    pod = spec.templates["driver"]["spec"]
    assert (pod["zzz"], pod["securityContext"]) == (1, {})
    assert len(spec.notes) == 2


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
FAULTS = [
    ("", "holds no SparkApplication"),
    ("kind: SparkAplication", "did you mean SparkApplication"),
    (HEAD.replace("v1beta2", "v1alpha1"), "apiVersion is .*v1alpha1"),
    (
        HEAD.replace("mainApplicationFile", "mainClass"),
        "spec: lacks the required field `mainApplicationFile`",
    ),
    (HEAD.replace("app}", "My_App}"), "metadata.name is 'My_App'"),
    (HEAD + "  mode: client\n", "spec.mode is client"),
    (HEAD + "  type: Go\n", "spec.type must be Java or .*, not 'Go'"),
    (HEAD + "  driver: {cores: 0}\n", "spec.driver.cores"),
    (HEAD + "  driver: {cores: 500m}\n", ":6: spec.driver.cores must be a whole number, not '500m'"),
    (HEAD + "  driver: {memoryLimit: lots}\n", "memoryLimit is 'lots'"),
    (HEAD + "  arguments: --one\n", "spec.arguments must be a list"),
    (HEAD + "  image: a\n  image: b\n", ":7: image is given twice, also on line 6"),
    (HEAD + "  image: {{ image }}\n", "placeholder"),
    (HEAD + "\timage: a\n", ":6: is not valid YAML"),
    (HEAD + "  image: *gone\n", r"\*gone has no anchor"),
    (HEAD + "  nodeSelector: {a: b}\n  driver: {nodeSelector: {a: b}}\n", "nodeSelector cannot be combined"),
    (HEAD + "  driverIngressOptions: [{servicePort: 1}, {servicePort: 1}]\n", "twice"),
    (HEAD.encode("utf-16"), "not UTF-8"),
    ("[" * 80 + "]" * 80, "deeper than the limit of 64"),
    (BOMB, "limit of 500,000 values"),
    ("#" * (5 << 20), "limit of 4096 KiB"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named_with_its_file(read, text, message):
    with pytest.raises(InvalidInput, match=f"app.yaml.*{message}"):
        read(text)


@given(st.lists(st.text() | st.sampled_from(["y", "007", "0o7", "1e3", "~", "1_0", "a\n b ", "<<", "="])))
def test_text_survives_being_written(texts):
    written = dump({"texts": texts})
    assert yaml.safe_load(written) == conform(load_document(written, ""), "any", "")[0] == {"texts": texts}


def values_of(shape):
    """Values of roughly the right shape, which get past the first checks and into the builder."""
    if isinstance(shape, list):
        return st.lists(values_of(shape[0]), max_size=2)
    if isinstance(shape, dict):
        names = ["a", "spark.ui.port", "spark.files", "cpu"] if "*" in shape else sorted(shape)
        field = st.sampled_from(names).flatmap(
            lambda name: st.tuples(st.just(name), values_of(shape.get(name) or shape["*"]))
        )
        return st.lists(field, max_size=3).map(dict)
    if shape[0].isupper():
        return (
            st.sampled_from([{}, {"name": "a"}, {"name": "spark-local-dir-1"}])
            if shape != "Pod"
            else st.just({})
        )
    words = st.sampled_from(["", "1", "2g", "volcano", "yunikorn", "é\0", "http://[", "#"])
    return {"integer": st.integers(-1, 2**40), "boolean": st.booleans()}.get(shape, words)


@given(values_of(shape_of(ApplicationSpec)))
def test_odd_values_are_built_or_refused_but_never_crash(tmp_path_factory, fields):
    with contextlib.suppress(InvalidInput):
        prepared(parse_application(manifest(fields), "app.yaml"), submitter(tmp_path_factory.getbasetemp()))
