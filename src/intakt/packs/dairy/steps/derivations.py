"""An animal's daily yield, its rolling mean and the deviation from it, each with the revisions that it rests on."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import polars as pl

from intakt.packs.dairy import model
from intakt.packs.dairy.steps import queries_beside
from intakt.packs.dairy.steps.identity import LINKS, LINKS_SPEC
from intakt.packs.dairy.steps.selection import SELECTIONS, SELECTIONS_SPEC
from intakt.plugin import Input, Inputs, Output, Skips, Step

SQL = queries_beside(__file__)
WINDOW_DAYS = 7
LEAST_DAYS = 4
DECIMALS = 3
LEAST_SHARE = Decimal("0.75")
"""Of a stated total, for a sum of milkings to be believed."""
HERD = 20
"""With this many milkings in a day, hours with none are no chance."""
SHIFT_HOURS = 3
"""A milking that names no cow is not that of one who has her own within so many hours."""
DERIVATIONS = "dairy.derivations"
DERIVATIONS_SPEC = model.farm_dataset(
    ("day", "animal", "type"),
    {
        "day": "date",
        "animal": "text",
        "type": "text",
        "number": "numeric",
        "unit": "text",
        "calculation": "text",
        "parameters": "jsonb",
        "inputs": "jsonb",  # of each observation: source, source_record_key, part, context and _write_id
        "inputs_used": "smallint",
        "inputs_expected": "smallint",
    },
)
_YIELD = "type = 'milk_yield' and body_site = 'whole' and context in ('milking_total', 'day_total')"
YIELDS_OF_ANIMALS = f"{_YIELD} and subject_kind = 'animal'"
_COUNTS = "type = 'milking_count' and context = 'day_total' and subject_kind = 'animal'"


def _windows_of(days: str, milkings: str = "milkings") -> str:
    """A day's milkings also show whether the days beside it are whole."""
    return SQL["windows"].format(days=SQL[days].format(milkings=milkings), first=-1, last=WINDOW_DAYS)


def _stated(dataset: str, where: str, days: str = "changed_days") -> Input:
    return Input(dataset, spec=model.SPECS[dataset], where=where, index=("day",), affects=_windows_of(days))


class Derivations(Step):
    version = "2"
    # Not by animal: a milking and the link that gave it its animal may go in one write, and then nothing names her.
    scope = ("day",)
    outputs = {DERIVATIONS: DERIVATIONS_SPEC}  # noqa: RUF012
    inputs = {  # noqa: RUF012
        "yields": _stated(model.OBSERVATIONS, YIELDS_OF_ANIMALS),
        "skipped": _stated(model.SKIPS, YIELDS_OF_ANIMALS, "skipped_days"),
        "counts": _stated(model.OBSERVATIONS, _COUNTS),
        "milkings": _stated(model.SESSIONS, "type = 'milking' and subject_kind = 'animal'"),
        "selections": Input(SELECTIONS, spec=SELECTIONS_SPEC, where=_YIELD, affects=_windows_of("selected_days")),
        "links": Input(LINKS, spec=LINKS_SPEC, affects=_windows_of("linked_days")),
    }

    def as_of(self, version: str) -> Step:
        return _FirstDerivations() if version == "1" else self

    def _rows(self, inputs: Inputs) -> pl.DataFrame:
        limits = {"least_days": LEAST_DAYS, "least_share": LEAST_SHARE, "herd": HERD, "shift_hours": SHIFT_HOURS}
        return inputs.frame(SQL["derivations"], days=WINDOW_DAYS, decimals=DECIMALS, **limits)

    def run(self, inputs: Inputs) -> Iterator[Output | Skips]:
        rows = self._rows(inputs)
        is_skip = rows["reason"].is_not_null()
        yield Output(DERIVATIONS, rows.filter(~is_skip).drop("reason"))
        if is_skip.any():
            yield Skips(rows.filter(is_skip).select("day", "reason", text="animal"))


class _FirstDerivations(Derivations):
    version = "1"
    outputs = {  # noqa: RUF012
        DERIVATIONS: model.farm_dataset(
            DERIVATIONS_SPEC.key or (),
            {name: c for name, c in DERIVATIONS_SPEC.columns.items() if not name.startswith("inputs_")},
        )
    }
    inputs = {  # noqa: RUF012
        **{name: each for name, each in Derivations.inputs.items() if name not in ("counts", "milkings")},
        "links": Input(LINKS, spec=LINKS_SPEC, affects=_windows_of("linked_days", milkings="yields")),
    }

    def _rows(self, inputs: Inputs) -> pl.DataFrame:
        query = queries_beside(str(Path(__file__).with_stem("derivations_first")))["derivations"]
        return inputs.frame(query, days=WINDOW_DAYS, decimals=DECIMALS)
