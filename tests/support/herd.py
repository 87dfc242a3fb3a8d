"""Installs the example of docs/reference/steps.md, and a few more steps, by real entry points."""

import re
import sys

import pytest

from intakt import registry
from intakt.transform.steps import graph
from support.entry_points import declare_entry_points
from support.needs import ROOT

PAGE = (ROOT / "docs/reference/steps.md").read_text(encoding="utf-8")
MORE = """
import os
import signal
from decimal import Decimal

from intakt.plugin import Column, DatasetSpec, Input, Output, Step

NUMBER = Column(type="numeric")


class Best(Step):
    version = os.environ.get("BEST_VERSION", "1")
    scope = ("cow",)
    inputs = {"daily": Input("herd.daily", affects="select cow from changed")}
    outputs = {"herd.best": DatasetSpec(key=("cow",), columns={"cow": NUMBER, "kg": NUMBER})}

    def run(self, inputs):
        habit = os.environ.get("BEST_HABIT")
        if habit == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        query = "select cow, max(kg) * %(n)s as kg from scope join daily using (cow) group by cow"
        rows = inputs.rows(query, n=Decimal(self.version))
        if habit == "raises":
            raise KeyError("cow")
        if habit == "writes":
            inputs.rows("select nextval('intakt_ledger.write_ids')")
        odd = {"floats": [{"cow": 7, "kg": 0.1}], "strays": [{"cow": 99}], "doubles": rows * 2}
        yield Output("herd.best", odd.get(habit, rows))


class Count(Step):
    version = "1"
    inputs = {"milkings": Input("herd.milkings")}
    outputs = {"herd.count": DatasetSpec(key=("one",), columns={"one": NUMBER, "milkings": NUMBER})}

    def run(self, inputs):
        yield Output("herd.count", inputs.frame("select 1 as one, count(*) as milkings from milkings -- 100%"))
"""


@pytest.fixture(scope="session")
def herd_package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site-packages")
    (folder / "herd_steps.py").write_text(re.search(r"```python\n(# herd_steps.*?)```", PAGE, re.DOTALL)[1])
    (folder / "herd_more.py").write_text(MORE)
    points = ["herd.best = herd_more:Best", "herd.count = herd_more:Count", "herd.daily = herd_steps:Daily"]
    declare_entry_points(folder, "herd", "\n".join(["[intakt.steps]", *points]))
    return folder


@pytest.fixture
def herd(place, herd_package, monkeypatch):
    """A place in which the steps are installed, for this process and those that it starts."""
    monkeypatch.syspath_prepend(herd_package)
    monkeypatch.setenv("PYTHONPATH", str(herd_package), prepend=":")
    for cache in (registry.by_group, graph.installed):
        cache.cache_clear()
    yield place
    for cache in (registry.by_group, graph.installed):
        cache.cache_clear()
    for module in ("herd_steps", "herd_more"):
        sys.modules.pop(module, None)
