"""Files of SQL statements."""

import pytest

from portfire.driver.steps.mistakes import Mistake
from portfire.driver.steps.statements import split
from tests.steps.briefs import given

AWKWARD = 'it\'s \\ "${env:HOME}"; DROP TABLE t; -- é'


@pytest.mark.parametrize(
    "statements",
    [
        ["SELECT ';', \";\", `;`", "SELECT 2"],
        [r"SELECT 'a\';'", r"SELECT r'\'", "SELECT 'a'';'"],
        ["SELECT 1 -- it's; fine", "/* ; /* ; */ ' */ SELECT /*+ REPARTITION(1) */ 2"],
        ["BEGIN IF a THEN SELECT CASE WHEN b THEN 1 END; END IF; BEGIN SELECT t.end; END; END", "SELECT 1"],
        ["SELECT begin FROM t", "SELECT 2"],
    ],
)
def test_statements_end_only_at_semicolons_that_are_code(statements):
    text = "\n;;".join(statements) + "\n; -- the end"
    assert [each.filled({}) for each in split(text)] == statements


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("SELECT 1;\nSELECT 'a", "line 2: a ' is never closed"),
        ("/* /* */", "line 1: a /* is never closed"),
        ("SELECT * FROM ${table}", "line 1: write :table, or IDENTIFIER(:table)"),
        ("SELECT '${tabel}'", "line 1: ${tabel} is not one of the run's parameters"),
        ("SELECT r'${table}'", "line 1: the value of table holds characters that cannot be quoted here"),
        (r"SELECT '\${table}'", "cannot be quoted here"),
    ],
)
def test_what_cannot_be_read_or_quoted_is_refused(text, problem):
    with pytest.raises(Mistake) as refusal:
        [each.filled({"table": "a'b"}) for each in split(text)]
    assert problem in str(refusal.value)


def queries(steps):
    text = """\ufeff-- Made in Notepad; by hand.
        CREATE TEMPORARY VIEW numbers AS SELECT * FROM range(5);
        INSERT OVERWRITE DIRECTORY '${scratch}/out' USING parquet SELECT * FROM numbers;
        CREATE TEMPORARY VIEW again USING parquet OPTIONS (path '${scratch}/out');
        SELECT concat_ws('~', count(*), :text, '${text}' = :text, :nothing IS NULL) AS answer
        FROM IDENTIFIER(:table) JOIN parquet.`${scratch}/out` USING (id) WHERE id >= :least
    """
    values = {"scratch": f"{steps.folder}/it's `here`", "text": AWKWARD, "table": "again", "least": 2}
    steps.sql(
        "queries", text.replace("\n", "\r\n").encode(), values=values | {"nothing": None, "unused": [{}]}
    )
    steps.sql("wrong", "SELECT 1;\n\n-- then\nSELECT missing;\nSELECT 'not reached'")


@given(queries)
def test_values_are_bound_and_paths_are_quoted(ran):
    assert f"|3~{AWKWARD}~true~true|" in ran.said("queries")


@given(queries)
def test_a_failed_statement_is_named_by_its_line(ran):
    assert ran.end("wrong")["message"].startswith("wrong.sql: line 4: AnalysisException: [UNRESOLVED_COLUMN")
    assert not any("not reached" in line for line in ran.printed("wrong"))
