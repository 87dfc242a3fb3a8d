import re
import sys

import pytest
from support.entry_points import declare_entry_points
from support.needs import ROOT
from support.piping import Piping

from intakt import registry

PAGE = (ROOT / "docs/reference/pipelines.md").read_text(encoding="utf-8")
BASE = """
datasets:
  places: {key: [site], columns: {site: integer}}
parameters: {suffix: , column: name}
steps:
  raw:
    columns: {site: {type: integer, required: true, source: Number}, name: text}
    other_fields: ignore
  clean: {needs: [raw], sql: shared.sql}
"""


@pytest.fixture
def pipe(place):
    return Piping(place)


@pytest.fixture
def pack(tmp_path, monkeypatch):
    """Installs the manual's plug-in step, and a pack of ready pipelines, by real entry points."""
    files = {
        "road_steps.py": re.search(r"```python\n(# road_steps.*?)```", PAGE, re.DOTALL)[1],
        "ready_ones/__init__.py": "",
        "ready_ones/_base.yaml": BASE,
        "ready_ones/places.yaml": "use: road._base\nsteps:\n  clean: {into: places}\n",
        "ready_ones/shared.sql": "select site, :\"column\" || :'suffix' as name from raw",
    }
    for name, text in files.items():
        (path := tmp_path / "site-packages" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    points = "[intakt.transforms]\nroad.lengths = road_steps:Lengths\n[intakt.pipelines]\nroad = ready_ones\n"
    declare_entry_points(tmp_path / "site-packages", "road", points)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    registry.by_group.cache_clear()
    yield
    registry.by_group.cache_clear()
    for module in ("road_steps", "ready_ones"):
        sys.modules.pop(module, None)
