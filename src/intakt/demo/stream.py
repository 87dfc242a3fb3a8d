"""Milk tanks' temperatures, which arrive as small files for as long as the demo runs."""

import json
import random
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

FOLDER, SECONDS = "tanks", 5
DATASETS = {
    "tank_temperatures": {
        "key": ["tank", "at"],
        "columns": {"tank": "integer", "at": "timestamptz", "celsius": {"type": "numeric", "min": 0, "max": 45}},
        "batch_id_field": "at",
        "round_batch_id_field": True,
        "time_index_interval": 1,
        "time_index_unit": "minutes",
    }
}
FEEDS = {"tanks": {"source": {"type": "directory", "path": FOLDER}, "into": "tank_temperatures"}}


def send(folder: Path, stop: Event) -> None:
    while not stop.is_set():
        now = datetime.now(UTC).replace(microsecond=0)
        faulty = random.randrange(30)  # at most one, since a file that is mostly skips is held
        readings = (
            {"tank": tank, "at": now.isoformat(), "celsius": -127 if tank == faulty else _celsius()}
            for tank in range(1, random.randrange(4, 13))
        )
        (folder / FOLDER / f"{now:%Y%m%d-%H%M%S}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in readings))
        stop.wait(SECONDS)


def _celsius() -> float:
    return round(random.gauss(4, 0.3), 1)
