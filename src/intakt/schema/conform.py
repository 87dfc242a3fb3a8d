"""Carries out a plan: a batch of fields becomes records of the dataset's types, and skips."""

from dataclasses import dataclass, replace

import polars as pl

from intakt import limits
from intakt.errors import SchemaError
from intakt.schema.batch import DELETED, POSITION, PRESENT, STATED, Batch, Values, first_filled, no_texts
from intakt.schema.batch_ids import batch_ids
from intakt.schema.batching import BATCH
from intakt.schema.cast import Cast, cast, refuse
from intakt.schema.derived import DERIVED, path_steps
from intakt.schema.keyed_hash import is_hashed
from intakt.schema.moments import CUT
from intakt.schema.names import spelled_like
from intakt.schema.nesting import spread_root
from intakt.schema.plan import Plan
from intakt.schema.proofs import Proofs
from intakt.schema.reading import Reading, skips_frame
from intakt.schema.rules import enforce
from intakt.schema.updates import states


@dataclass(frozen=True)
class Conformed:
    records: pl.DataFrame
    """A text column for each of the dataset's columns, with `_position`, `_deleted` and what `batch_ids` gives."""
    sound: pl.Series
    """Which of the batch's rows they are."""
    kept: pl.DataFrame
    """The keys of rows that were skipped for another value: a snapshot still states those records."""
    skipped: int
    unidentified: int
    """How many of the skipped rows have no readable key."""
    unfit: dict[str, pl.Series]
    """By column, the positions of the records in which its value is a skip."""
    skipped_deletions: pl.DataFrame
    """Those that have no readable key, in the form of `records`."""


class Conformer:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._dataset, self._types = plan, plan.dataset, plan.dataset.types
        dataset = plan.dataset
        self._key = dataset.key_columns
        required = [name for name, column in dataset.spec.columns.items() if column.required]
        # The key comes first, so that a row with several faults is skipped for its key.
        needed = [*self._key, dataset.spec.version, dataset.month, dataset.spec.batch_id_field, *required]
        self._needed = list(dict.fromkeys(filter(None, needed)))

    def conform(self, batch: Batch, deleted: pl.Series, reading: Reading, proofs: Proofs | None = None) -> Conformed:
        fields = batch.by_field()
        sources = {name: [v for field in self._fields(name) for v in fields.get(field, [])] for name in self._types}
        casts = {name: self._cast(name, sources[name], len(batch), reading, proofs or {}) for name in sources}
        self._refuse_long_keys(casts)
        for name in (column.name for column in self._dataset.columns if column.also):
            casts[name] = _unless_contradicted(casts[name], sources[name])
        ids = self._batch_ids(casts)
        sound = identified = pl.repeat(True, len(batch), eager=True)
        for name in self._needed:
            lacking = sound & casts[name].values.is_null()
            if name not in (*self._key, self._dataset.spec.version):
                lacking &= ~deleted
            if lacking.any():
                self._skip_rows(batch, lacking, name, sources[name], self._why(name, casts[name], lacking), reading)
                sound &= ~lacking
            if name in self._key:
                identified = sound
        if (wide := self._too_wide(sources)) is not None and (wide := wide & sound & ~deleted).any():
            self._skip_rows(batch, wide, None, [], "too_wide", reading)
            sound &= ~wide
        unfit = self._skip_values(batch, sound, sources, casts, reading)
        columns = {name: result.values for name, result in casts.items()}
        if self._dataset.spec.partial or PRESENT in fields:
            columns |= {f"{STATED} {name}": self._stated(name, fields, len(batch)) for name in self._types}
        records = pl.DataFrame({**columns, **ids, POSITION: batch.positions, DELETED: deleted})
        identified = identified if self._key else sound
        return Conformed(
            records=records if sound.all() else records.filter(sound),
            sound=sound,
            kept=records.select(self._key).filter(identified & ~sound) if self._key else pl.DataFrame(),
            skipped=int((~sound).sum()),
            unidentified=int((~identified).sum()),
            unfit=unfit,
            skipped_deletions=records.clear() if identified.all() else records.filter(deleted & ~identified),
        )

    def refuse(self, batch: Batch, taken: Conformed, refused: pl.Series, reading: Reading) -> Conformed:
        """Make skips of the records that are late. Their keys still count as stated."""
        if not refused.any():
            return taken
        rows = taken.sound.clone().scatter(taken.sound.arg_true().filter(~refused), False)
        name, fields = self._dataset.spec.batch_id_field, batch.by_field()
        kinds = [values for field in self._fields(name or "") for values in fields.get(field, [])]
        self._skip_rows(batch, rows, name, kinds, "late", reading)
        return replace(
            taken,
            records=taken.records.filter(~refused),
            sound=taken.sound & ~rows,
            kept=pl.concat([taken.kept, taken.records.filter(refused).select(self._key)]) if self._key else taken.kept,
            skipped=taken.skipped + int(refused.sum()),
        )

    def _stated(self, name: str, fields: dict[str, list[Values]], length: int) -> pl.Series:
        if root := spread_root(self._dataset.spec, self._dataset.fields_of(name)[0]):
            return states(fields, spelled_like(root, fields), length)
        if not (path := self._dataset.declared(name).path):
            return states(fields, self._fields(name), length)
        # A path states a NULL only where all of its field is null.
        roots, nothing = spelled_like(path_steps(path)[0], fields), no_texts(length)
        whole, end = (
            first_filled([nothing, *(v.texts for f in each for v in fields.get(f, []))])
            for each in (roots, self._fields(name))
        )
        return end.is_not_null() | (states(fields, roots, length) & whole.is_null())

    def _batch_ids(self, casts: dict[str, Cast]) -> dict[str, pl.Series]:
        spec = self._dataset.spec
        if (name := spec.batch_id_field) is None:
            return {}
        ids = batch_ids(casts[name].values, self._types[name], spec)
        unusable = casts[name].values.is_not_null() & ids[BATCH].is_null()
        casts[name] = refuse(
            casts[name], unusable, "out_of_range" if spec.round_batch_id_field else "batch_id_too_long"
        )
        return ids.to_dict()

    def _too_wide(self, sources: dict[str, list[Values]]) -> pl.Series | None:
        """A record's width is that of its values as they were delivered, so it is the same in every format."""
        limit = self._dataset.spec.record_len
        if limit is None or not (texts := [values.texts for kinds in sources.values() for values in kinds]):
            return None
        widths = pl.DataFrame({str(number): each.str.len_bytes() for number, each in enumerate(texts)})
        return widths.sum_horizontal() > limit

    def _fields(self, column: str) -> tuple[str, ...]:
        route = self._plan.routes.get(column)
        return () if route is None else (DERIVED + column,) if route.field is None else (route.field, *route.also)

    def _cast(self, name: str, kinds: list[Values], length: int, reading: Reading, proofs: Proofs) -> Cast:
        mask = self._dataset.declared(name).mask
        if not kinds or mask == "drop":
            return Cast(no_texts(length))
        if mask and not all(is_hashed(values.texts).all() for values in kinds):
            raise SchemaError(
                f"it is stored without the mask of {self._dataset.name}.{name}. "
                f"Run `intakt schema {self._dataset.name} --apply-masks`, and try again."
            )
        type_, style = self._types[name], self._plan.routes[name].style
        takes_proof = type_ != "numeric" or style.decimal == "."
        parts = [
            Cast(texts) if takes_proof and type_ in proofs.get((field, kind), ()) else cast(texts, kind, type_, style)
            for field, kind, texts in kinds
        ]
        reasons = [part.reasons for part in parts if part.reasons is not None]
        result = Cast(first_filled([part.values for part in parts]), first_filled(reasons) if reasons else None)
        if (faults := result.reasons) is not None and (cut := (faults == CUT).fill_null(False)).any():
            if name in self._key:  # two keys could become one
                result = refuse(result, cut, "inexact")
            else:
                reading.notice(f"times in {name} are finer than PostgreSQL's microsecond, and were cut to it")
                result = Cast(result.values, faults.set(cut, None))
        return enforce(result, name, type_, self._dataset.declared(name), style)

    def _refuse_long_keys(self, casts: dict[str, Cast]) -> None:
        if self._key:
            size = pl.select(pl.sum_horizontal(casts[name].values.str.len_bytes().alias(name) for name in self._key))
            casts[self._key[0]] = refuse(casts[self._key[0]], size.to_series() > limits.KEY_BYTES, "key_too_long")

    def _why(self, name: str, result: Cast, lacking: pl.Series) -> str | pl.Series:
        absent = "missing_key" if name in self._key else "missing_required"
        return absent if result.reasons is None else result.reasons.filter(lacking).fill_null(absent)

    def _skip_rows(
        self,
        batch: Batch,
        rows: pl.Series,
        name: str | None,
        kinds: list[Values],
        reason: str | pl.Series,
        reading: Reading,
    ) -> None:
        stated = Batch(batch.positions, [v for v in batch.columns if not v.field.startswith(DERIVED)]).filter(rows)
        skips = self._skips(batch, rows, kinds, scope="row", reason=reason, column=name, row=stated.as_json())
        reading.add_skips(skips)

    def _skip_values(
        self, batch: Batch, sound: pl.Series, sources: dict[str, list[Values]], casts: dict[str, Cast], reading: Reading
    ) -> dict[str, pl.Series]:
        unfit = {}
        for name, (_, reasons) in casts.items():
            if reasons is not None and (faulty := sound & reasons.is_not_null()).any():
                reason, unfit[name] = reasons.filter(faulty), batch.positions.filter(faulty)
                reading.add_skips(self._skips(batch, faulty, sources[name], scope="value", reason=reason, column=name))
        for field, kinds in batch.by_field().items():
            if field in self._plan.dropped:
                stated = sound & first_filled([values.texts for values in kinds]).is_not_null()
                reading.add_skips(self._skips(batch, stated, kinds, scope="value", reason=self._plan.dropped[field]))
        return unfit

    def _skips(
        self, batch: Batch, rows: pl.Series, kinds: list[Values], **parts: str | pl.Series | None
    ) -> pl.DataFrame:
        texts = first_filled([values.texts for values in kinds]).filter(rows) if kinds else None
        field = kinds[0].field.removeprefix(DERIVED) if kinds else None
        return skips_frame(batch.positions.filter(rows), dataset=self._dataset.name, field=field, text=texts, **parts)


def _unless_contradicted(result: Cast, kinds: list[Values]) -> Cast:
    """A row may have a field under its old name and its new, but not with two values."""
    for other in kinds[1:]:
        result = refuse(result, first_filled([values.texts for values in kinds]) != other.texts, "ambiguous_field")
    return result
