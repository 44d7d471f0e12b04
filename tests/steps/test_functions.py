"""Function steps, and the DataFrames that they hand on."""

from tests.steps.briefs import given

SHOWS = "def step(spark, frame): print(sorted(map(tuple, frame.collect())))"
IS_PLAN = """
import contextlib, io

def step(spark, frame):
    with contextlib.redirect_stdout(io.StringIO()) as plan:
        frame.explain()
    print("Range" in plan.getvalue(), frame.count())
"""


def chained(steps):
    steps.function(
        "counts", "def step(spark, size, *, unused=1): return spark.range(size)", values={"size": 4, "x": 0}
    )
    steps.function(
        "filters", "def step(spark, size): return size.where('id > 0')", inputs=["counts"], values={"size": 4}
    )
    steps.function("explains", IS_PLAN, inputs=["filters"])


@given(chained)
def test_a_chain_under_the_same_settings_is_one_plan(ran):
    assert ran.said("explains") == ["True 3"]
    assert ran.end("counts")["held"]
    assert not ran.end("explains").get("held")


def in_a_diamond(steps):
    people = "def step(spark): return spark.range(1, 4).selectExpr('id', 'id * 10 AS pay')"
    steps.function("people", people)
    steps.function("everyone", "def step(spark, frame): return frame.where('pay > 0')", inputs=["people"])
    steps.function("the_rich", "def step(spark, frame): return frame.where('pay > 10')", inputs=["people"])
    joins = "a.join(b, a.id == b.id, 'left').drop(b.id).drop(b.pay)"
    joins = f"def step(spark, a, b): print([*map(tuple, {joins}.orderBy('id').collect())])"
    steps.function("joins", joins, inputs=["everyone", "the_rich"])


@given(in_a_diamond)
def test_results_with_a_common_ancestor_are_joined_as_two_tables(ran):
    assert ran.said("joins") == ["[(1, 10), (2, 20), (3, 30)]"]


def with_what_changes(steps):
    reads = (
        "def step(spark): spark.range(3).write.parquet('t'); return spark.read.parquet('t').where('id > 0')"
    )
    steps.function("reads", reads)
    overwrites = "frame.write.parquet('t', mode='overwrite'); print(spark.read.parquet('t').count())"
    steps.function("overwrites", f"def step(spark, frame): {overwrites}", inputs=["reads"])
    steps.function("stamps", "def step(spark): return spark.range(1).select(F.current_timestamp())")
    steps.function("twice", "def step(spark, f): print(f.first() == f.first())", inputs=["stamps"])
    steps.function("kept", "def step(spark): return spark.range(4)", save_to=f"{steps.folder}/kept")
    steps.function("narrows", "def step(spark, frame): return frame.where('id > 0')", inputs=["kept"])
    steps.function("sees_the_scan", IS_PLAN.replace("Range", "FileScan"), inputs=["narrows"])


@given(with_what_changes)
def test_a_result_stays_a_plan_only_if_its_rows_cannot_change(ran):
    assert (ran.said("overwrites"), ran.said("twice")) == (["2"], ["True"])
    assert ran.said("sees_the_scan") == ["True 3"]


def with_settings(steps):
    """Which of two equal keys a map keeps is decided when a plan is carried out."""
    policy = "spark.sql.mapKeyDedupPolicy"
    makes = "def step(spark): return spark.range(1).selectExpr('map_values(map(id, 1, id, 2))[0]')"
    lenient, strict = {policy: "LAST_WIN"}, {policy: "EXCEPTION"}
    steps.function("lenient", makes, session=lenient)
    steps.function("strict", SHOWS, inputs=["lenient"], session=strict)
    steps.function("lenient_too", makes, session=lenient)
    turns = f"def step(spark, frame): spark.conf.set({policy!r}, 'EXCEPTION'); print(frame.first()[0])"
    steps.function("lenient_again", makes, session=lenient)
    builds = turns.replace("conf.set(", "builder.config(").replace("'); ", "').getOrCreate(); ")
    steps.function("builds_strict", builds, inputs=["lenient_again"], session=lenient)
    steps.function("turns_strict", turns, inputs=["lenient_too"], session=lenient)


@given(with_settings)
def test_each_steps_logic_runs_under_its_own_settings(ran):
    assert ran.said("strict") == ["[(2,)]"]
    assert ran.said("turns_strict") == ran.said("builds_strict") == ["2"]


def feeding_several(steps):
    steps.function(
        "draws",
        """
        import os, warnings
        warnings.simplefilter("ignore")

        def noise(_):
            with open("draws", "a") as file:
                file.write(".")
            return os.urandom(8).hex()

        def step(spark):
            return spark.range(3).select(F.udf(noise)("id"), F.rand())
        """,
    )
    steps.function("sees", SHOWS, inputs=["draws"])
    flaky = "import os\ndef step(spark, frame):\n print(sorted(map(tuple, frame.collect())))\n"
    flaky += " if not os.path.exists('seen'): os.mkdir('seen'); raise OSError"
    steps.function("sees_again", flaky, inputs=["draws"], last_try=2, after=["sees"])


@given(feeding_several)
def test_a_result_that_feeds_several_steps_is_computed_once(ran):
    (rows,) = ran.said("sees")
    assert ran.said("sees_again").count(rows) == 2
    assert (ran.folder / "draws").read_text() == "..."


def saved(steps):
    place = steps.folder / "saved [1]"
    (place / "_temporary").mkdir(parents=True)
    (place / "part-0.parquet").write_text("cut short")
    odd = "SELECT 1 AS `a b,;{}()=.`, 'x' AS n, 'y' AS N, NULL AS nothing, DATE '1200-01-01' AS n"
    steps.function("saves", f"def step(spark): return spark.sql({odd!r})", save_to=str(place))
    steps.function("saves_plain", "def step(spark): return spark.range(2)", save_to=f"{steps.folder}/plain")
    steps.saved["earlier"] = f"{steps.folder}/plain"
    shows = (
        "def step(spark, odd, both): print(odd.columns, [*map(str, odd.first())], [f.count() for f in both])"
    )
    steps.function("loads", shows, inputs=["saves", ["saves_plain", "earlier"]])


@given(saved)
def test_a_saved_result_is_read_back_with_any_columns(ran):
    assert ran.said("loads") == [
        "['a b,;{}()=.', 'n', 'N', 'nothing', 'n'] ['1', 'x', 'y', 'None', '1200-01-01'] [2, 2]"
    ]
    assert not ran.end("saves").get("held")


def mistaken(steps):
    steps.function("unused", "def step(spark): return spark.range(1)")
    steps.function("forgets", "def step(spark): spark.range(1)")
    steps.function("bereft", SHOWS, inputs=["forgets"])
    steps.function("counts_rows", "def step(spark): return 3")
    steps.function("misnamed", "def other(spark): pass")
    steps.function("leaves", "def step(spark): raise SystemExit")


@given(mistaken)
def test_work_that_would_be_lost_is_pointed_out(ran):
    assert "no step takes" in ran.end("unused")["message"]
    assert {name: ran.end(name)["message"] for name in ("forgets", "counts_rows", "misnamed", "leaves")} == {
        "forgets": "step returned None, but bereft takes its result",
        "counts_rows": "step must return a DataFrame or None, not int",
        "misnamed": "misnamed_step.py has no function step",
        "leaves": "it exited before its end",
    }
