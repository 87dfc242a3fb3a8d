"""Finds the deliveries of an earlier release that today's readers would read otherwise."""

from collections.abc import Iterator
from functools import cache

from intakt.archive.archive import Archive
from intakt.db.statements import Connection
from intakt.errors import InputError, SchemaError
from intakt.parse.contribution import Contribution
from intakt.parse.contributions import Contributions
from intakt.parse.extract import Extract, deliveries_by_id, extracted
from intakt.parse.fold import Fold
from intakt.parse.memory import History
from intakt.parse.summary import sample_values
from intakt.schema.dataset import Dataset
from intakt.schema.memory import Memory
from intakt.schema.plan import Planner


def read_otherwise(fold: Fold, dataset: str, standing: Contributions) -> Iterator[str]:
    """For each, what would differ and the command that mends it."""
    db, archive, before = fold.db, fold.archive, None

    @cache
    def remembered(feed: str) -> dict[int, Memory]:
        history = History(db, fold.tenant, feed)
        return history.before(history.write_ids)

    for each in standing:
        if any(options.extra_rows_listed_by for options in each.readings.values()):
            first = deliveries_by_id(db, each.readings)[0]
            reparse = f"intakt reparse --delivery {first.id}"
            try:
                advice = list(_differences(db, archive, dataset, each, remembered(each.feed)[each.write_id], before))
            except (InputError, SchemaError) as error:
                cause = str(error).removeprefix(f"{first.name} (delivery {first.id}): ")
                advice = [(f"it would be asked about: {cause.removesuffix('.')}", f"{reparse} --option NAME=VALUE")]
            for cause, command in advice:
                place = f"{first.name} (delivery {first.id})"
                yield f"{place} would be read otherwise today: {cause}. Run `{command or reparse}`"
        before = each.plans[dataset].dataset


def _differences(
    db: Connection, archive: Archive, dataset: str, older: Contribution, remembered: Memory, before: Dataset | None
) -> Iterator[tuple[str, str | None]]:
    instructions, plan = older.as_planned(), older.plans[dataset]
    then = extracted(db, archive, instructions, older.readings, surveyed=False)
    now = extracted(db, archive, instructions, dict.fromkeys(older.readings, instructions.options), surveyed=True)
    stream = now.stream_for(dataset)
    assert stream.survey
    if _digest(then, dataset) != _digest(now, dataset):
        yield "it has other rows or fields", None
        return
    anew = Planner(dataset, plan.dataset.spec, stream.survey, now.parsed[0].reading.options, remembered).plan(before)
    old_values, new_values = sample_values(plan, stream.survey), sample_values(anew, stream.survey)
    for column in plan.routes.keys() & anew.routes.keys():
        type_ = anew.dataset.types[column]
        if type_ != plan.dataset.types[column]:
            yield f"{column} would be {type_}", f"intakt schema {dataset} --retype {column} {type_}"
        elif text := next(
            (t for t, value in new_values.get(column, {}).items() if value != old_values[column][t]), None
        ):
            yield f"{text!r} in {column} would be {new_values[column][text] or 'a skip'}", None


def _digest(extract: Extract, dataset: str) -> int:
    """Of every value with its field and position, however the rows fell into batches."""
    total = 0
    for _, batch, _, _ in extract.stream_for(dataset).drain():
        for field, _, texts in batch.columns:
            values = batch.positions.cast(str) + field + "\0" + texts
            total += int((values.drop_nulls().hash() // 2**32).sum())
    return total
