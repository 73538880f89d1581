import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from tablewatch.monitor.cli.main import cli
from tablewatch.monitor.config import loader

SOURCE = "sources:\n  w: {type: duckdb, path: w.duckdb}\n"
CLEAN = (
    SOURCE
    + """tables:
  - name: s.café
    partition: {column: day, every: day, due_after: 6h, start: 2026-01-01}
    checks:
      - {type: row_count, min: 1000}
      - zero_rows
"""
)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content):
        path = Path("tablewatch.yaml")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return loader.load(path)

    return load


@pytest.fixture
def problems(load):
    def problems(content):
        with pytest.raises(loader.ConfigError) as raised:
            load(content)
        return [problem.removeprefix("tablewatch.yaml:") for problem in raised.value.problems]

    return problems


def test_every_error_comes_at_once_with_its_line_key_and_suggestion(problems):
    found = problems(
        """sources:
  w: {type: duckdb, path: w.duckdb}
  x: {type: parqet, path: x}
defaults: {source: w}
lisen: 127.0.0.1:1
tables:
  - name: a
    kind: stabel
    checks:
      - {type: freshness, max_aeg: 1h}
      - {type: duplicate}
      - {type: duplicates, key: [a..b]}
  - name: b
    partition: {column: d, lookbak: 3}
    tier: 1
    tier: 2
  - name: c
    source: ww
    upstream: [main.D]
    where: "a = = 1"
  - {name: d, where: "1 = 1; DROP TABLE d"}
  - {name: D}
  - kind: live
"""
    )
    assert found == [
        '3: sources.x: unknown source type "parqet" (did you mean "parquet"?)',
        '5: unknown key "lisen" (did you mean "listen"?)',
        '8: tables[0].kind: "stabel" is not one of derived, stable, live, snapshot,'
        ' materialized_view, view (did you mean "stable"?)',
        '10: tables[0].checks[0]: unknown key "max_aeg" (did you mean "max_age"?)',
        '11: tables[0].checks[1]: unknown check type "duplicate" (did you mean "duplicates"?)',
        "12: tables[0].checks[2].key[0]: 'a..b' is not a name: join its parts with dots, and"
        " double-quote a part that contains one",
        '14: tables[1].partition: unknown key "lookbak" (did you mean "lookback"?)',
        '16: tables[1]: repeated key "tier" (first on line 15): keep one',
        '18: tables[2].source: unknown source "ww" (did you mean "w"?)',
        "21: tables[3].where: expected exactly one statement",
        '22: tables[4]: "D" is repeated (first at tablewatch.yaml:21): keep one',
        '23: tables[5]: "name" is required',
    ]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"---\n{CLEAN}...\n",
        CLEAN.replace("every: day", "every: Daily").replace("6h", "6 Hours"),
        CLEAN.replace("row_count, min: 1000", 'Row Count, min: "1,000"'),
    ],
)
def test_a_file_as_editors_save_it_is_the_clean_file(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (CLEAN.encode("cp1252"), "4: not plain UTF-8 text"),
        (CLEAN.replace("    checks", "\tchecks"), "indent with spaces"),
        (CLEAN + "    check_every: */5 * * * *\n", "quote a value that starts with *"),
        (CLEAN + "    where: #x\n    check_every: #10m\n", 'starts with "#"'),
        (CLEAN + "---\n" + CLEAN, "a second document"),
        (CLEAN + "      - zero_rows\n", '2 checks are named "zero_rows"'),
        (CLEAN + "    upstream: [s.café]\n", "a cycle: s.café -> s.café"),
        (CLEAN + "    tags: ${TABLEWATCH_UNSET}\n", "TABLEWATCH_UNSET is not set"),
        (CLEAN + "defaults: {tier: high}\n", "9: defaults.tier: expected a whole number"),
        (CLEAN.replace("1000", "1,000"), "quote a number that has commas"),
        (CLEAN + "      - {type: sql, query: FROM t, where: x}\n", "which the query lacks"),
        (
            CLEAN + "      - {type: reconcile, table: t, sample: {column: x, values: 1}}\n",
            "only one of the two tables",
        ),
        ("", 'entries under "tables"'),
        ("- a\n", "expected keys"),
        ("a: " + "[" * 100_000, "limit of 32 levels"),
        ("# " + "x" * 2**24, "limit of 16 MiB"),
        (
            "x-0: &a0 [x, x]\n"
            + "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20)),
            "values, aliases expanded",
        ),
    ],
    ids=lambda value: value[:40] if len(value) < 60 else "",
)
def test_bad_files_name_the_cause(problems, content, says):
    assert says in "\n".join(problems(content))


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM t",
        "SELECT 1; DROP TABLE t",
        "COPY t TO 'out.csv'",
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "SELECT * INTO u FROM t",
        "ATTACH 'x.db'",
    ],
)
def test_custom_sql_that_writes_is_refused(problems, query):
    (problem,) = problems(CLEAN + f"      - {json.dumps({'type': 'sql', 'query': query})}\n")
    assert problem.startswith("9: tables[0].checks[2].query: ")


def test_variables_are_text_and_stay_out_of_errors(load, problems, monkeypatch, tmp_path):
    monkeypatch.setenv("SECRET", "hunter2: [x")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "FILED").write_text("from-a-file\r\n", encoding="utf-8-sig")
    tags = '    tags: ["${SECRET}", "${FILED}", "${UNSET_X:-fallback}", "$${KEPT}"]\n'
    assert load(CLEAN + tags).tables[0].tags == (
        "hunter2: [x",
        "from-a-file",
        "fallback",
        "${KEPT}",
    )
    (problem,) = problems(CLEAN + "    check_every: ${SECRET}\n")
    assert '"${SECRET}" is not a duration' in problem
    monkeypatch.setenv("SECRET", "Hunter-2" * 100)
    for key in ("tier", "kind"):
        assert "unter" not in str(problems(CLEAN + f"    {key}: ${{SECRET}}\n"))
    (tmp_path / "FILED").write_text("from-a-file", encoding="utf-16")
    assert "FILED is not UTF-8" in str(problems(CLEAN + tags))


def test_an_upstream_table_need_not_be_watched_but_validate_says_so(load):
    assert load(CLEAN + "    upstream: [s.cafe]\n").tables[0].upstream == ("s.cafe",)
    done = CliRunner().invoke(cli, ["validate"])
    assert done.exit_code == 0
    assert '"s.cafe" is not a watched table (did you mean "s.café"?)' in done.stderr


@pytest.mark.parametrize(
    ("entry", "ending"),
    [
        ("{name: t, checks: [row_count]}", " 1 check"),
        ("{name: '*'}", " checks, before any that are inferred"),
    ],
)
def test_validate_says_when_its_count_of_checks_may_grow(load, entry, ending):
    load(f"{SOURCE}tables:\n- {entry}\n")
    assert CliRunner().invoke(cli, ["validate"]).stdout.rstrip().endswith(ending)


def test_a_glob_may_stand_once_for_each_source(load, problems):
    two = SOURCE + "  x: {type: parquet, path: x}\ntables:\n- {name: '*', source: w}\n"
    assert len(load(two + "- {name: '*', source: x}\n").tables) == 2
    assert "is repeated" in str(problems(two + "- {name: '*', source: w}\n"))


def test_defaults_merge_into_a_partition(load):
    defaults = "defaults: {tier: 2, partition: {column: d, due_after: 6h}}\n"
    tables = """tables:
  - a
  - {name: b, partition: {lookback: 3}}
  - {name: c, partition: {columns: [y, m, d], produced_by: {cron: daily}}}
  - {name: d, partition: null, tier: 1}
"""
    a, b, c, d = load(SOURCE + defaults + tables).tables
    assert (a.tier, a.partition.column, b.partition.lookback) == (2, "d", 3)
    assert b.partition.due_after == a.partition.due_after
    assert (c.partition.column, d.partition, d.tier) == (None, None, 1)


def test_a_folder_is_one_configuration_with_paths_from_each_file(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "..data").mkdir()
    (tmp_path / "..data/a.yaml").write_text("tables: [a]")
    (tmp_path / "a.yaml").write_text("tables: [a]")
    (tmp_path / "team/b.YML").write_text(SOURCE + "tables: [b]")
    loaded = loader.load(tmp_path)
    assert [table.name for table in loaded.tables] == ["a", "b"]
    assert loaded.sources["w"].path == tmp_path / "team/w.duckdb"
    assert loaded.state == str(tmp_path / ".tablewatch/state.db")
    (tmp_path / "z.yaml").write_text(SOURCE)
    with pytest.raises(loader.ConfigError, match=r'z.yaml:2: sources: repeated key "w"'):
        loader.load(tmp_path)


def test_the_json_schema_accepts_a_good_file_and_refuses_a_misspelt_key():
    schema = json.loads(CliRunner().invoke(cli, ["schema"], catch_exceptions=False).stdout)
    demo = (Path(loader.__file__).parents[1] / "commands/demo/tablewatch.yaml").read_text()
    jsonschema.validate(yaml.safe_load(demo), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(demo.replace("max_age", "max_aeg")), schema)


@pytest.mark.parametrize(
    ("entry", "key"),
    [
        ("checks: [{type: row_count, min: }]", "checks[0].min"),
        ("checks: [{type: freshness, max_age}]", "checks[0].max_age"),
        ("partition:", "partition"),
        ("checks:", "checks"),
        ("where: #1 = 1", "where"),
        ("kind:", "kind"),
    ],
)
def test_a_key_left_blank_is_one_error(problems, entry, key):
    (found,) = problems(f"{SOURCE}tables:\n  - name: t\n    {entry}\n")
    assert found.startswith(f"5: tables[0].{key}: has no value")
