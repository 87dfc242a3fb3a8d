import re
import shlex
import shutil
from types import SimpleNamespace

from support.commands import run
from support.needs import ROOT

from intakt import Intakt


def test_the_python_examples_hold(place, monkeypatch):
    shutil.copytree(ROOT / "examples", place.folder / "examples")
    monkeypatch.setenv("INTAKT_DATABASE_URL", place.url)
    code, task = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(encoding="utf-8"), re.DOTALL
    )
    exec(code, {})
    assert len(place.api.log()) == 2

    orders = [{"id": 1, "revision": 5}, {"id": 1, "revision": 7}]
    shop = SimpleNamespace(orders=lambda after_revision: [o for o in orders if o["revision"] > after_revision][:1])
    exec(task, names := {"task": lambda function: function, "shop": shop, "Intakt": Intakt})
    for revision in (5, 7, 7):
        names["load_orders"]()
        assert place.rows("select revision from orders") == [(revision,)]


def test_the_tutorial_shows_what_the_commands_print(place):
    shutil.copytree(ROOT / "examples", place.folder / "examples")
    page = (ROOT / "docs/tutorial/start.md").read_text(encoding="utf-8")
    steps = re.findall(r"^    \$ intakt (.*)\n((?:    [^$].*\n)*)", page, re.MULTILINE)
    assert steps
    for command, shown in steps:
        done = run(place, *shlex.split(command))
        said = done.stdout + done.stderr * ("read as" in shown)
        assert said.splitlines() == [line[4:] for line in shown.splitlines()]
