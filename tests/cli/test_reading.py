"""`sql`, `log`, `diff`, `history`, `why` and `skips`, as a person and a program see them."""

import re
import subprocess
from decimal import Decimal

import pytest
from support.commands import objects, refusal, run
from support.place import Place


@pytest.fixture(scope="module")
def sites(new_database, tmp_path_factory):
    """Three snapshots, which no test changes. Site 3 is removed by the second and is back in the third."""
    place = Place(tmp_path_factory.mktemp("sites"), new_database())
    for name, rows in {
        "a.csv": "1,North,50\n2,South,60\n3,East,80\n",
        "b.csv": "2,South,60\n1,North,55\n4,West,\n",
        "c.csv": "1,Nord,55\n2,South,60\n4,West,\n3,East,80\n5,Hill,fast\n",
    }.items():
        place.load("site,name,speed\n" + rows, "sites", name=name, key="site", mode="snapshot")
    return place


def printed(place, *arguments):
    """Standard output, with times and runs of spaces made uniform."""
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[+-]\d\d:\d\d", "TIME", run(place, *arguments).stdout)
    return [" ".join(line.split()) for line in text.splitlines() if not line.startswith("--")]


def test_sql_prints_an_aligned_table_that_cannot_steer_the_terminal(sites):
    query = r"select site, name || e'\x1b[2J\n' as name from sites where site < 3 order by 1"
    assert run(sites, "sql", query, "--at", 1).stdout.splitlines() == [
        "site  name",
        "----  --------------",
        r"   1  North\x1b[2J\n",
        r"   2  South\x1b[2J\n",
    ]
    assert run(sites, "sql", "select 1 where false").stderr == "(no rows)\n"


def test_sql_json_keeps_every_value(sites):
    values = {
        "123456789012345678901234567890.10": "123456789012345678901234567890.10",
        "0.00000001": "0.00000001",
        "'NaN'::numeric": '"NaN"',
        "'-infinity'::float8": '"-Infinity"',
        "array[1.10, null]": "[1.10,null]",
        """'{"kg": 0.1000000000000000000001}'::jsonb""": '{"kg":0.1000000000000000000001}',
        "'infinity'::date": '"infinity"',
        "array['0044-03-15 BC'::date]": '["0044-03-15 BC"]',
        "'1 month'::interval": '"1 mon"',
        "'100%'": '"100%"',
        "e'\\u2028'": '"\\u2028"',
    }
    for expression, expected in values.items():
        assert run(sites, "sql", f"select {expression} as v", "--json").stdout == f'{{"v":{expected}}}\n'
    assert objects(sites, "sql", "select 1 as a, 2 as a; -- both") == [{"a": 1, "a (2)": 2}]


@pytest.mark.parametrize("at", [[], ["--at", "1"]])
def test_sql_only_reads(sites, tmp_path, at):
    for statement in [
        "delete from sites",
        "/* select */ drop table sites",
        "with gone as (delete from intakt_history.sites returning 1) select * from gone",
        "explain analyze delete from intakt_history.sites",
        "select * into copied from sites",
        "select nextval('intakt_ledger.write_ids')",
        f"copy sites to '{tmp_path}/out'",
        "commit; delete from sites",
        " ",
    ]:
        assert "only reads" in refusal(sites, "sql", statement, *at)
    assert "one statement" in refusal(sites, "sql", "select 1; delete from sites", *at)
    assert "before any query" in refusal(sites, "sql", "select set_config('transaction_read_only', 'off', true)", *at)
    assert sites.rows("select count(*) from sites") == [(5,)]


def test_mistakes_name_their_cause(sites):
    for arguments, status, cause in [
        (["sql", "select site,\n nam\nfrom sites"], 1, 'column "nam" does not exist, in line 2. Perhaps'),
        (["sql", "table site"], 1, "`intakt log` shows the datasets"),
        (["sql", "select 1 / 0"], 1, "the query failed: division by zero."),
        (["sql", "select '\udcff'"], 2, "UTF-8"),
        (["sql", "table sites", "--at", "9"], 2, "the latest is 3"),
        (["sql", "table sites", "--at", "yesterday"], 2, "neither"),
        (["sql", "table sites", "--at", "0001-01-01"], 2, "neither"),
        (["log", "site"], 1, "Choose from: sites"),
        (["history", "sites", "9"], 1, "never had a record with site=9"),
        (["history", "sites", "one"], 1, "never had a record with site=one"),
        (["history", "sites", "1", "2"], 2, "by its key (site)"),
        (["why", "sites", "1", "--column", "colour"], 1, "colour"),
        (["why", "sites", "4", "--at", "1"], 1, "existed yet at write 1"),
    ]:
        assert cause in refusal(sites, *arguments, status=status)


def test_at_takes_a_time_too(sites):
    second = objects(sites, "log")[1]["time"]
    for at, count in [(0, 0), ("2001-01-01", 0), (second, 3), ("2999-01-01 12:00+02:00", 5)]:
        assert objects(sites, "sql", "select count(*) from sites", "--at", at) == [{"count": count}]


def test_a_reader_that_leaves_ends_a_long_result_quietly(sites):
    query = sites.start("sql", "select generate_series(1, 1000000000000)", "--json", stderr=subprocess.PIPE)
    assert query.stdout.readline() == '{"generate_series":1}\n'
    query.stdout.close()
    assert (query.wait(timeout=180), query.stderr.read()) == (0, "")


def test_log(sites):
    assert printed(sites, "log", "sites", "--limit", 2) == [
        "write time kind dataset read new changed removed skipped skipped_values records from",
        "3 TIME parse sites 5 2 1 0 0 1 5 c.csv",
        "2 TIME parse sites 3 1 1 1 0 0 3 b.csv",
    ]
    assert [(entry["write"], entry["skipped_values"]) for entry in objects(sites, "log")] == [(3, 1), (2, 0), (1, 0)]


def test_diff(sites):
    assert printed(sites, "diff", "sites", 1, 2) == [
        "~ site=1: speed 50 -> 55",
        "- site=3, name=East, speed=80",
        "+ site=4, name=West, speed=NULL",
    ]
    net = objects(sites, "diff", "sites", 1)
    assert [(each["change"], each["key"]["site"]) for each in net] == [("changed", 1), ("new", 4), ("new", 5)]
    assert net[0]["before"] == {"site": 1, "name": "North", "speed": Decimal(50)}
    assert run(sites, "diff", "sites", 3).stderr == "(no difference)\n"


def test_history(sites):
    assert printed(sites, "history", "sites", 3)[1:] == [
        "1 TIME new a.csv:4 site=3, name=East, speed=80",
        "2 TIME removed site=3",
        "3 TIME new c.csv:5 site=3, name=East, speed=80",
    ]
    assert [each["change"] for each in objects(sites, "history", "sites", "Name=Nord")] == ["new", "changed", "changed"]


def test_why(sites):
    def origin(*arguments):
        [found] = objects(sites, "why", "sites", *arguments)
        return found["write"], found["place"], found["original"]

    assert origin(1) == (3, "line 2", "1,Nord,55")
    assert origin(1, "--column", "speed") == (2, "line 3", "1,North,55")
    assert origin(1, "--column", "name", "--at", 2) == (1, "line 2", "1,North,50")
    assert origin(2) == (1, "line 3", "2,South,60")
    assert printed(sites, "why", "sites", 3, "--at", 2) == ["record site=3", "removed by write 2 (parse) at TIME"]
    lines = printed(sites, "why", "sites", 5)
    assert (lines[2], lines[4]) == (f"file {sites.folder}/c.csv, line 6", "original 5,Hill,fast")


def test_skips(sites):
    [skip] = objects(sites, "skips", "sites")
    assert skip.items() >= {"write": 3, "position": 6, "scope": "value", "column": "speed", "text": "fast"}.items()
    assert printed(sites, "skips", "sites")[1::3] == [
        f"value {skip['reason']} speed 1",
        f"c.csv 6 {skip['reason']} speed fast",
    ]
    assert objects(sites, "skips", "sites", "--totals")[0]["count"] == 1
    assert run(sites, "skips", "sites", "--write", 2).stderr == "(no skips)\n"
