"""What is refused before anything runs."""

import json

import pytest

SOURCES = {
    "broken.py": "x = 1\ndef (",
    "outside.py": "\n\nreturn 1",
    "typo.sql": "select 1;\nselect * from t where a = :dya",
    "bare.sql": "select ${day}",
    "open.sql": "select 'a",
    "empty.sql": "-- nothing",
}

STEPS = {
    "a: {script: a.py, after: c}, b: {script: a.py, after: a}, c: {script: a.py, after: b}": (
        "steps.a is in a cycle: a waits for c, which waits for b, which waits for a"
    ),
    "a: {script: a.py, after: a}": "a waits for a",
    "parse: {script: a.py}, b: {script: a.py, after: prase}": "is not a step; did you mean parse?",
    "a: {script: a.py}, a: {script: f.py}": "a is given twice",
    "a: {script: a.py}, A: {script: a.py}": "steps.A differs from a only in letter case",
    "a b: {script: a.py}": "steps.a b needs a name of",
    "a: ": "steps.a needs one of script, jar, sql, function",
    "a: a.py": "steps.a must be a mapping",
    "a: {script: a.py, sql: q.sql}": "has both script and sql",
    "a: {script: a.py, aftr: []}": "flow.yaml:2: steps.a.aftr is not a known field; did you mean after?",
    "a: {script: A.py}": "steps.a.script names A.py, which does not exist; did you mean a.py?",
    "a: {script: a.R}": "must name a Python file",
    "a: {script: 's3a://b/a.py'}": "must be a file on this machine",
    "a: {script: '${file}'}": "steps.a.script must be the same for every run",
    "a: {script: broken.py}": "broken.py:2: invalid syntax",
    "a: {script: outside.py}": "outside.py:3: 'return' outside function",
    "a: {jar: gone.jar}": "steps.a.jar names gone.jar, which does not exist",
    "a: {script: a.py, pyFiles: gone.zip}": "steps.a.pyFiles names gone.zip, which does not exist",
    "a: {script: a.py, class: X}": "steps.a.class is for a jar step",
    "a: {script: a.py, checkpoint: true}": "steps.a.checkpoint is for a function step",
    "a: {script: a.py, args: one two}": "steps.a.args must be a list",
    "a: {script: a.py, args: [null]}": "steps.a.args[0] must be text",
    'a: {script: a.py, args: ["\\0"]}': "steps.a.args holds a NUL",
    "a: {script: a.py, args: ['${dya}']}": "uses ${dya}, which is not a parameter; did you mean day?",
    "a: {script: a.py, args: ['${item}']}": "only a step with forEach has one",
    "a: {script: a.py, args: ['${item}'], forEach: [{x: 1}]}": "name one of its fields",
    "a: {script: a.py, args: ['${item.y}'], forEach: [{x: 1}]}": "there is no field y",
    "a: {script: a.py, forEach: [x, x]}": "has the item x twice",
    "a: {script: a.py, forEach: x}": "steps.a.forEach must be a list",
    "a: {script: a.py, forEach: }": "write [] for an empty list",
    "a: {script: a.py, forEach: []}": "has no step to run",
    "a: {script: a.py, forEach: [x]}, b: {script: a.py, after: 'a[y]'}": "'a[y]', which is not a step",
    "a: {script: a.py}, b: {script: a.py, after: 'a[y]'}": "but a has no forEach",
    "a: {function: f.py}": "such as steps.py:clean",
    "a: {function: 'f.py:mkae'}": "f.py has no function mkae; did you mean make?",
    "a: {function: 'f.py:take'}": "take takes frame, which is neither an input nor a parameter",
    "a: {function: 'f.py:make'}, b: {function: 'f.py:make', inputs: a}": "to be given spark, a",
    "left: {function: 'f.py:make'}, right: {function: 'f.py:make'},"
    " c: {function: 'f.py:both', inputs: [right, left]}": "both would be given right as its left",
    "a: {script: a.py, args: [${day}]}": "a placeholder needs quotes",
    "a: {script: a.py}, b: {function: 'f.py:take', inputs: a}": "only a function has a result",
    "a: {sql: typo.sql}": "typo.sql: line 2: :dya is not a parameter; did you mean day?",
    "a: {sql: bare.sql}": "bare.sql: line 1: write :day",
    "a: {sql: open.sql}": "open.sql: line 1: a ' is never closed",
    "a: {sql: empty.sql}": "holds no statement",
    "a: {script: a.py, retries: -1}": "(from flow.yaml:2: steps.a.retries) is '-1', but must be",
    "a: {script: a.py, timeout: soon}": "steps.a.timeout) is 'soon', but must be a duration",
    "a: {script: a.py, target: pord}": "did you mean prod?",
    "a: {script: a.py, conf: {a.b: 1}}": "steps.a.conf.a.b does not start with `spark.`",
    "a: {script: a.py, conf: {spark.a: }}": "steps.a.conf.spark.a has no value",
    "a: {script: a.py, conf: {spark.portfire.restartAlways: true}}": "is for a single job",
    "a: {script: a.py, conf: {spark.executor.memory: '${run}'}}": "but must be a whole Spark size",
    "a: {script: a.py, conf: {spark.cores.max: all}}": "steps.a.conf) is 'all', but must be",
    "a: {script: a.py, resources: {executorMemory: 1.5g}}": "steps.a.resources) is '1.5g'",
    "a: {script: a.py, resources: {executors: 9, maxExecutors: 2}}": "is less than the 9 executors",
    "a: {script: a.py, resources: [{upTo: 1M}]}": "the last is for any larger file",
    "a: {script: a.py, resources: [{upTo: 1m}, {}]}": "must be a size such as",
    "a: {script: a.py, resources: [{upTo: 2M}, {upTo: 1M}, {}]}": "must be larger than the one before",
    "a: {script: a.py, target: prod, conf: {spark.kubernetes.driver.label.a: '%'}}": "label",
    "a: {script: a.py, target: prod, args: ['${scratch}']}": "on prod, and there is no scratch",
    "a: {function: 'f.py:make', target: prod, checkpoint: true}": "a has its result saved on prod",
    "a: {function: 'f.py:make'}, b: {function: 'f.py:take', inputs: a, target: prod}": (
        "b reads the saved result of a on prod"
    ),
}


@pytest.mark.parametrize("steps", STEPS)
def test_a_bad_step_is_refused(project, steps):
    for name, text in SOURCES.items():
        project.write(name, text.encode())
    assert STEPS[steps] in project.refused(f"params: {{day: x}}\nsteps: {{{steps}}}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "a workflow needs `steps`"),
        (b"- a", "a workflow needs `steps`"),
        (b"steps: {a: {script: a.py}}", "lacks the required field `name`"),
        (b"name: a/b\nsteps: {a: {script: a.py}}", "name must be at most 63"),
        (b"name: a\nparams: {item: 1}\nsteps: {a: {script: a.py}}", "params.item needs another name"),
        (
            b"name: a\ndefaults: {after: [a]}\nsteps: {a: {script: a.py}}",
            "defaults.after is not a known field",
        ),
        (b"name: a\ntriggers: {t: {}}\nsteps: {a: {script: a.py}}", "triggers.t needs either cron or files"),
        ("name: a".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_document_is_refused(project, text, message):
    assert message in project.refused(text)


def test_a_folder_is_scratch_for_pods_only_on_a_volume(project):
    text = "scratch: /data/tmp\nsteps: {a: {script: a.py, target: prod, args: ['${scratch}']}}"
    assert "no volume of its pods holds /data/tmp" in project.refused(text)
    volume = {"mount.path": "/data", "options.path": "/srv"}
    options = {
        f"spark.kubernetes.{role}.volumes.hostPath.v.{key}": value
        for role in ("driver", "executor")
        for key, value in volume.items()
    }
    assert project.read(text, options=options).scratch == "/data/tmp"


def _fan(count, **fields):
    return {"script": "a.py", "forEach": list(range(count))} | fields


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"a": _fan(10_001)}, "10,000 steps"),
        ({"a": _fan(600), "b": _fan(600, after="a")}, "250,000 links"),
        ({"a": _fan(201, conf={"spark.x": "${item}"})}, "200 different applications"),
        ({"a": {"script": "a.py", "args": ["x" * 100_001]}}, "100 kB of arguments"),
        ({"a": _fan(400, args=["x" * 90_000])}, "32 MiB"),
        (
            {
                "a": _fan(501, script=None, function="f.py:make"),
                "b": {"function": "f.py:take", "inputs": "a"},
            },
            "500 results",
        ),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_what_is_past_a_limit_is_refused(project, steps, message):
    assert f"the limit of {message}" in project.refused(f"steps: {json.dumps(steps)}")
