"""Finds the header of a second file that was joined to the first: the same, or spelled or ordered otherwise."""

import polars as pl

from intakt.errors import InputError
from intakt.formats.tables.cells import is_word
from intakt.schema.batch import Batch, first_filled
from intakt.schema.names import is_unnamed, normalised, snake_case
from intakt.schema.reading import Reading


def without_repeated_header(batch: Batch, reading: Reading) -> Batch:
    """An exact copy needs no weighing, so it is not among the recorded extra rows."""
    named = [(field, kinds) for field, kinds in batch.by_field().items() if not is_unnamed(field)]
    if len(named) < 2:
        return batch
    repeats = pl.repeat(True, len(batch), eager=True)
    for field, kinds in reversed(named):
        texts = first_filled([values.texts for values in kinds])
        repeats &= texts.eq_missing(field) | texts.eq_missing("\ufeff" + field)
        if not repeats.any():
            return batch
    headers = batch.filter(repeats)
    reading.skip_rows(headers.positions, "repeated_header", headers.as_json())
    return batch.filter(~repeats)


def further_headers(batch: Batch) -> dict[int, str]:
    """By position, the reason of each that has the same order. Another order would put values in wrong columns."""
    fields = {name: kinds for name, kinds in batch.by_field().items() if is_word(name) and not is_unnamed(name)}
    if len(fields) < 2:
        return {}
    columns = [first_filled([each.texts for each in kinds]) for kinds in fields.values()]
    spellings = [each for name in fields for each in _spellings(name)]
    rows = (columns[0].is_in(spellings) | columns[1].is_in(spellings)).arg_true()
    if rows.is_empty():
        return {}
    names, found = list(map(normalised, fields)), {}
    suspects = pl.DataFrame([each.gather(rows).alias(str(n)) for n, each in enumerate([batch.positions, *columns])])
    for position, *cells in suspects.drop_nulls().iter_rows():
        stated = [normalised(cell.removeprefix("\ufeff")) for cell in cells]
        if stated == names:
            found[position] = "second_header"
        elif _is_reordered(stated, names):
            raise InputError(
                f"line {position} has the column names in another order, as if a second file began there. "
                "Split the file at that line, and load both. If it is a record, give --last-data-line."
            )
    return found


def _is_reordered(stated: list[str], names: list[str]) -> bool:
    """One name may have grown, as `ssn` to `ssn_no`."""
    if len(lacking := list({*names} - {*stated})) == 1 and len(names) > 2:
        stated = [lacking[0] if lacking[0] in each and each not in names else each for each in stated]
    return stated != names and sorted(stated) == sorted(names)


def _spellings(name: str) -> set[str]:
    """The usual ones, since it would take long to normalise every cell."""
    forms = {name, snake_case(name), snake_case(name).replace("_", " ")}
    cases = {each for form in forms for each in (form, form.lower(), form.upper(), form.title())}
    return cases | {f"\ufeff{each}" for each in cases}
