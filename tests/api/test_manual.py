import re
import shlex
import shutil

from support.commands import run
from support.needs import ROOT


def test_the_python_example_holds(place, monkeypatch):
    shutil.copytree(ROOT / "examples", place.folder / "examples")
    monkeypatch.setenv("INTAKT_DATABASE_URL", place.url)
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(code, {})
    assert len(place.api.log()) == 2


def test_the_tutorial_shows_what_the_commands_print(place):
    shutil.copytree(ROOT / "examples", place.folder / "examples")
    page = (ROOT / "docs/start.md").read_text(encoding="utf-8")
    steps = re.findall(r"^    \$ intakt (.*)\n((?:    [^$].*\n)*)", page, re.MULTILINE)
    assert steps
    for command, shown in steps:
        done = run(place, *shlex.split(command))
        said = done.stdout + done.stderr * ("read as" in shown)
        assert said.splitlines() == [line[4:] for line in shown.splitlines()]
