"""The workflow file: its fields, its parameters and its fan-outs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from portfire.errors import InvalidInput
from portfire.spec import policy
from portfire.workflows.blueprint import Facts
from portfire.workflows.facts import filled
from portfire.workflows.placeholders import expanded, finished, literal
from tests.planning.project import FACTS


def test_the_smallest_workflow_finds_its_scripts_beside_the_file(project):
    paths = [project.write(f"{name}.py", "") for name in ("parse", "clean")]
    blueprint = project.read("""
        steps:
          clean: {script: clean.py, args: [out/parsed, out/clean], after: [parse]}
          parse: {script: parse.py, args: [in.csv, out/parsed]}
    """)
    assert [step.source for step in blueprint.steps] == list(map(str, paths))
    assert [step.after for step in blueprint.steps] == [[], ["parse"]]
    [base] = blueprint.bases
    assert (base.here, base.spec.name, base.spec.place["folder"]) == (
        True,
        "flow",
        str(project.folder.parent),
    )


def test_a_file_may_have_a_bom_and_crlf(project):
    text = b"\xef\xbb\xbfname: x\r\nsteps:\r\n  a:\r\n    script: a.py\r\n    args:\r\n    - last\r\n"
    project.write("a.py", b"\xef\xbb\xbfprint(1)\r\n")
    assert project.steps(text)["a"].arguments == ["last"]


def test_yaml_changes_no_text(project):
    words = ["007", "1.10", "no", "on", "2024-01-02", "1e3", "0x1F", "1_000", "12:30", "True", "-0", ".5"]
    steps = project.steps(f"""
        params: {{{", ".join(f"p{n}: {word}" for n, word in enumerate(words))}}}
        steps:
          plain: {{script: a.py, args: [{", ".join(words)}]}}
          filled: {{script: a.py, args: {json.dumps([f"${{p{n}}}" for n in range(len(words))])}}}
          each: {{script: a.py, args: ["${{item}}"], forEach: [{", ".join(words)}]}}
    """)
    assert steps.pop("plain").arguments == steps.pop("filled").arguments == words
    assert [step.arguments[0] for step in steps.values()] == words


TYPED = """
    params: {n: 3, rate: 0.5, dry: false, code: 007, regions: [eu], years: [2020], db: {host: h}, day: null}
    steps:
      f: {function: "g.py:f"}
      s: {script: a.py, args: ["${n}", "${rate}", "${regions}", "${db.host}"]}
"""


def test_parameters_take_their_types_from_their_defaults(project):
    project.write(
        "g.py", "def f(spark, n, rate, dry, code, regions, years, *, db, day, fileSize, other=1): ..."
    )
    usual = {"n": 3, "rate": 0.5, "dry": False, "code": "007", "regions": ["eu"], "years": [2020]}
    assert project.steps(TYPED, {"day": "1"})["f"].values == usual | {
        "db": {"host": "h"},
        "day": "1",
        "fileSize": 10,
    }
    typed = {"n": "010", "rate": "2", "dry": "TRUE", "code": "12", "regions": "1, no", "years": "[1, 2]"}
    steps = project.steps(TYPED, typed | {"db": "{host: x}", "day": ""})
    expected = {"n": 10, "rate": 2.0, "dry": True, "code": "12", "regions": ["1", "no"], "years": [1, 2]}
    assert json.dumps({name: steps["f"].values[name] for name in expected}) == json.dumps(expected)
    assert (steps["s"].arguments, steps["s"].values) == (["010", "2", "1,no", "x"], {})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "flow.yaml needs -p day=VALUE"),
        ({"Day": "1"}, "has no parameter 'Day'; did you mean day?"),
        ({"file": "x"}, "give the run's file with --file"),
        ({"day": "1", "n": "1.5"}, "-p n must be a whole number"),
        ({"day": "1", "n": "9" * 400}, "-p n must be a whole number"),
        ({"day": "1", "rate": "nan"}, "-p rate must be a number"),
        ({"day": "1", "dry": "no"}, "-p dry must be true or false"),
        ({"day": "1", "years": "1,x"}, "an item of -p years must be a whole number"),
        ({"day": "1", "db": "x"}, "-p db must be a mapping"),
        ({"day": "1", "regions": "[a"}, "-p regions:"),
    ],
)
def test_a_bad_parameter_is_refused(project, given, message):
    assert message in project.refused(TYPED, given)


def test_what_was_put_in_is_never_expanded_again(project):
    text = """
        params: {typed: "", input: "${file}", out: "${scratch}/${typed}", start: "${", date: "${date}"}
        steps:
          a:
            script: a.py
            args: ["${input}", "${out}", "$${run}", "$$${run}", "${start}run}",
              "${env:X} ${spark.a} $x", "${date}"]
            conf: {spark.sql.x: "${typed}", spark.y: "${typed} ${fileName}"}
    """
    options = {"spark.sql.z": "${run}", "spark.z": "${run}"}
    blueprint = project.read(text, {"typed": "${scratch}"}, options)
    done = filled(blueprint, replace(FACTS, file="/in/${run}.csv"))
    [step], conf = done.steps, done.bases[0].spec.conf
    assert step.arguments == [
        *("/in/${run}.csv", "/tmp/s/${scratch}", "${run}", "$run-1", "${run}"),
        *("${env:X} ${spark.a} $x", "2027-03-04"),
    ]
    assert step.session == {"spark.sql.x": "${scratch}", "spark.sql.z": "${run}"}
    assert (conf["spark.y"], conf["spark.z"]) == ("${scratch} ${run}.csv", "${run}")


_PIECES = st.lists(st.sampled_from(["$", "{", "}", "run", "${run}", "${$}", "x"])).map("".join)


@given(_PIECES, _PIECES)
def test_any_two_values_come_out_as_they_went_in(first, second):
    template = expanded("${a}${b}${run}${a}", {"a": literal(first), "b": literal(second)}, "")
    assert finished(template, {"run": "${run}!"}) == f"{first}{second}${{run}}!{first}"


def test_a_fact_is_needed_only_where_it_is_used(project):
    text = 'params: {input: "${file}"}\nsteps: {a: {script: a.py, args: ["${input}"]}}'
    with pytest.raises(
        InvalidInput, match=r"a needs \$\{file\}, but the run has no file; give one with --file"
    ):
        project.steps(text, facts=Facts(run="r"))
    assert project.steps(text, {"input": "x"}, facts=Facts())["a"].arguments == ["x"]


def test_fan_outs_are_linked_whole_or_item_by_item(project):
    steps = project.steps("""
        params: {tables: [{name: a, key: id}, {name: b, key: no}]}
        steps:
          load: {script: a.py, forEach: "${tables}", args: ["${item.key}"]}
          make: {function: "f.py:make", forEach: "${tables}", after: "load[${item}]"}
          take: {function: "f.py:take", forEach: [b], inputs: ["make[${item}]"]}
          all: {function: "f.py:both", inputs: [make, "take[b]"], after: load}
    """)
    assert steps["load[b]"].arguments == ["no"]
    assert steps["make[a]"].after == ["load[a]"]
    assert steps["take[b]"].inputs == ["make[b]"]
    assert steps["all"].inputs == [["make[a]", "make[b]"], "take[b]"]
    assert steps["all"].after == ["load[a]", "load[b]", "make[a]", "make[b]", "take[b]"]


def test_what_follows_an_empty_fan_out_waits_for_what_came_before_it(project):
    text = """
        params: {days: null}
        steps:
          first: {script: a.py}
          each: {function: "f.py:make", forEach: "${days}", after: first}
          more: {function: "f.py:take", forEach: "${days}", inputs: "each[${item}]"}
          last: {function: "f.py:take", inputs: more}
    """
    last = project.steps(text, {"days": ""})["last"]
    assert (last.after, last.inputs) == (["first"], [[]])
    assert project.steps(text, {"days": "1,2"})["last"].after == ["more[1]", "more[2]"]


def test_the_names_of_a_fan_out_are_safe_distinct_and_free_of_its_order(project):
    items = [
        "a | b",
        "a\nb",
        "a_b",
        "A_B",
        "../..",
        "é",
        "x" * 300,
        "db://me:hunter22@host",
        {"token": "hunter22"},
    ]

    def named(items):
        step = {"script": "a.py", "forEach": items}
        return list(project.steps(f"steps: {{s: {json.dumps(step, ensure_ascii=False)}}}"))

    names = named(items)
    assert len({name.lower() for name in names}) == len(items)
    assert names == named(items[::-1])[::-1]
    for name in names:
        assert name.isascii() and len(name) < 60 and not set(name) & set(" \n|/") and "hunter22" not in name


def test_a_step_wins_over_defaults_and_options_over_both(project):
    project.write(
        "conf/spark-defaults.conf", "spark.a 0\nspark.sql.d ${run}\nspark.portfire.retryInterval 9s"
    )
    project.environment["SPARK_CONF_DIR"] = "flows/conf"
    project.write("one.txt", ""), project.write("two.txt", "")
    text = """
        defaults: {retries: 1, timeout: 1m, queue: q, files: one.txt, conf: {spark.a: 1, spark.sql.b: 1}}
        steps:
          a: {script: a.py, retries: 2, priority: -3, files: two.txt, conf: {spark.sql.b: 2, spark.sql.c: 2}}
    """
    blueprint = filled(project.read(text, options={"spark.sql.c": "3", policy.TIMEOUT: "5s"}), FACTS)
    [step], conf = blueprint.steps, blueprint.bases[0].spec.conf
    assert (step.retries, step.retry_interval, step.timeout) == (2, 9, 5)
    assert step.session == {"spark.sql.b": "2", "spark.sql.c": "3"}
    assert conf["spark.files"] == f"{project.folder}/one.txt,{project.folder}/two.txt"
    assert (conf["spark.a"], conf["spark.sql.d"]) == ("1", "${run}")
    ours = {key: value for key, value in conf.items() if key.startswith(policy.PREFIX)}
    assert ours == {policy.QUEUE: "q", policy.PRIORITY: "-3", policy.TARGET: "local"}


@pytest.mark.parametrize(
    ("size", "executors", "memory"), [(1000, 1, 1), (1001, 1, 2), (2048, 1, 2), (2049, 8, 2)]
)
def test_resources_go_by_the_size_of_the_file(project, size, executors, memory):
    text = """
        defaults: {target: prod, resources: [{upTo: 1k, executorMemory: 1g}, {executorMemory: 2g}]}
        steps: {a: {script: a.py, resources: [{upTo: 2Ki, executors: 1}, {executors: 8}]}}
    """
    [chosen] = project.steps(text, facts=replace(FACTS, file_size=size))["a"].sizes
    assert chosen.conf == {"spark.executor.instances": str(executors), "spark.executor.memory": f"{memory}g"}


def test_a_steps_count_of_executors_replaces_the_defaults_range(project):
    text = """
        defaults: {target: prod, resources: {maxExecutors: 2, executorCores: 3}}
        steps: {a: {script: a.py, resources: {executors: 8}}}
    """
    assert project.steps(text)["a"].sizes[0].conf == {
        "spark.executor.cores": "3",
        "spark.executor.instances": "8",
    }


def test_triggers_may_use_parameters(project):
    text = 'params: {inbox: in}\nsteps: {a: {script: a.py}}\ntriggers: {landing: {files: "${inbox}/"}}'
    assert project.read(text).triggers["landing"].files == f"{project.folder}/in"


def test_a_query_is_given_only_the_parameters_that_it_names(project):
    project.write(
        "q.sql", "-- :c\nselect :a, j:x, struct<y:int>, ':c' from parquet.`${scratch}/t`; select :item"
    )
    steps = project.steps("params: {a: 1, c: 2}\nsteps: {q: {sql: q.sql, forEach: [x]}}")
    assert steps["q[x]"].values == {"a": 1, "item": "x", "scratch": "/tmp/s"}
