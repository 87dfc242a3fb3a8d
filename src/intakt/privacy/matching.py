"""Tells which rows of a dataset are a forgotten subject's, by the keyed hashes of their values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import polars as pl
from msgspec.structs import replace

from intakt.ledger.entries import Link, Rule
from intakt.ledger.forgotten import Rules
from intakt.schema import numbers
from intakt.schema.batch import SEPARATOR, Batch, Values, first_filled, no_texts
from intakt.schema.cast import cast
from intakt.schema.dataset import Dataset
from intakt.schema.derived import DERIVED
from intakt.schema.keyed_hash import hashed, keyed
from intakt.schema.masks import is_named
from intakt.schema.missing import tidied
from intakt.schema.options import Options, Style
from intakt.schema.plan import Plan
from intakt.schema.types import base_type

Fields = tuple[str, ...]
Lookup = Callable[[str], pl.Series]
"""Gives a field's values in their one spelling."""
HITS = {
    "row": pl.Int64,
    "key": pl.String,
    "subject": pl.String,
    "is_firm": pl.Boolean,  # by a value that names the subject, and not only by the key of one of their records
    "is_own": pl.Boolean,  # by the key of the subject's own record
    "has_known_key": pl.Boolean,
    "names_other": pl.Boolean,
    "is_contested": pl.Boolean,  # its key is the subject's own, and the value that named them is another
}
ADDRESS = r"\w[\w.+'&%=/#!$*?^~-]*@[\w-]+(?:\.[\w-]+)+"
ANY_STYLE = Style(drop_leading_zeros=True)


def field_of(dataset: Dataset, column: str) -> str:
    """The name by which a rule knows a column, since it outlasts a renaming."""
    if not dataset.has_column(column):
        return column
    found = dataset.column(dataset.column_named(column))
    return found.source or found.name


def key_of(dataset: Dataset) -> Fields:
    return tuple(field_of(dataset, name) for name in dataset.key_columns)


def type_of(dataset: Dataset, field: str) -> str:
    return dataset.types[dataset.column_named(field)] if dataset.has_column(field) else "text"


def spelled(kinds: Sequence[Values], type_: str, style: Style = ANY_STYLE) -> pl.Series:
    """Equal values are spelled alike. One that does not fit the type stays as it is written."""
    texts = first_filled([each.texts for each in kinds]).str.strip_chars()
    if type_ == "text":
        return texts.set((texts == "").fill_null(False), None)
    values = first_filled([cast(each.texts, each.kind, type_, style).values for each in kinds])
    if base_type(type_) == "numeric":
        values = pl.select(numbers.without_trailing_zeros(pl.lit(values))).to_series()
    return first_filled([values, tidied(texts)]) if values.has_nulls() else values


def joined(parts: Iterable[pl.Series]) -> pl.Series:
    """Null unless all are there."""
    return pl.select(pl.concat_str([pl.lit(each) for each in parts], separator=SEPARATOR)).to_series()


def digests(parts: Iterable[pl.Series], key: str) -> pl.Series:
    """The same whether a column is masked or not. This is a stored format."""
    return keyed(joined(hashed(each, lambda: key) for each in parts), key)


def in_batch(batch: Batch, dataset: Dataset, plan: Plan | None, options: Options) -> Lookup:
    """`plan` is the one that the batch was cast by or, for a new delivery, the latest."""
    present = batch.by_field()
    given = {name: value for name in Style.__struct_fields__ if (value := getattr(options, name, None))}

    @cache
    def lookup(field: str) -> pl.Series:
        has_route = plan and plan.dataset.has_column(field)
        route = plan.routes.get(plan.dataset.column_named(field)) if plan and has_route else None
        style = replace(route.style if route else ANY_STYLE, **given)
        if dataset.has_column(field) and dataset.declared(dataset.column_named(field)).type:
            style = replace(style, drop_leading_zeros=True)
        exact = [route.field, *route.also] if route and route.field else []
        found = [name for name in exact if name in present] or fields_for(dataset, field, present)
        kinds = [values for name in found for values in present[name]]
        return spelled(kinds, type_of(dataset, field), style) if kinds else no_texts(len(batch))

    return lookup


def fields_for(dataset: Dataset, field: str, present: Iterable[str]) -> list[str]:
    """Those of a delivery that fill the column."""
    column = dataset.column_named(field) if dataset.has_column(field) else field
    names, present = names_for(dataset, field), list(present)
    exact = ([name] for name in (DERIVED + column, *names) if name in present)
    return next(exact, None) or [each for each in present if any(is_named(name, each) for name in names)]


def names_for(dataset: Dataset, field: str) -> list[str]:
    """Under which a delivery may have it. A replica's column may since have been renamed."""
    if dataset.has_column(field):
        return [*dataset.fields_of(column := dataset.column_named(field)), column]
    return [*dataset.declared(field).sources, field]


class Matcher:
    def __init__(self, dataset: Dataset, rules: Rules, links: Iterable[Link], key: str) -> None:
        self.dataset, self.key, self.secret = dataset, key_of(dataset), key
        own = {rule: known for rule, known in rules.items() if rule.dataset == dataset.name and known}
        self._rules = {rule: (pl.Series(list(known)), pl.Series(list(known.values()))) for rule, known in own.items()}
        self._named = naming_digests(own)
        self.fields = sorted({field for rule in own for field in rule.fields})
        self.links = [link for link in links if link.to == dataset.name]
        self.schema = pl.Schema(HITS | dict.fromkeys(map(link_column, self.links), pl.String))

    def __bool__(self) -> bool:
        return bool(self._rules)

    def hits(self, lookup: Lookup, count: int, partners: pl.Series | None = None) -> pl.DataFrame:
        """The rows that any rule knows. A row's partner, if it has one, is of the same record under another key."""
        nothing, never = no_texts(count), pl.repeat(False, count, eager=True)
        firm, weak, is_own, has_name, is_named_at_all = nothing, nothing, never, never, never
        for rule, (known, subjects) in self._rules.items():
            found = digests(map(lookup, rule.fields), self.secret)
            direct = found.replace_strict(known, subjects, default=None, return_dtype=pl.String)
            if rule.is_firm and len(rule.fields) == 1:
                alone = self._in_other_spellings(lookup(rule.fields[0]), known, subjects)
                direct = direct.scatter(alone["row"], alone["subject"])
            subject = direct if partners is None else first_filled([direct, direct.gather(partners)])
            if not rule.is_firm:
                weak = first_filled([weak, subject])
            elif rule.fields == self.key:
                firm, is_own = first_filled([firm, subject]), is_own | direct.is_not_null()
            else:
                firm, is_named_at_all = first_filled([firm, subject]), is_named_at_all | found.is_not_null()
                has_name |= subject.is_not_null()
        if not (is_hit := firm.is_not_null() | weak.is_not_null()).any():
            return pl.DataFrame(schema=self.schema)
        columns = {
            "row": pl.int_range(count, eager=True),
            "key": joined(self._as_stored(lookup, each) for each in self.key) if self.key else nothing,
            "subject": first_filled([firm, weak]),
            "is_firm": firm.is_not_null(),
            "is_own": is_own,
            "has_known_key": is_own | weak.is_not_null(),
            "names_other": is_named_at_all & firm.is_null(),
            "is_contested": is_own & is_named_at_all & ~has_name,
            **{link_column(link): joined(map(lookup, link.to_fields)) for link in self.links},
        }
        return pl.DataFrame(columns).filter(is_hit)

    def _in_other_spellings(self, texts: pl.Series, known: pl.Series, subjects: pl.Series) -> pl.DataFrame:
        """The `row` and `subject` of each text whose one address has other capitals, or other words around it."""
        found = addresses_in(texts.set(is_bare_address(texts), None)).filter(pl.col("row").is_unique())
        named = digests([found["text"]], self.secret)
        named = named.replace_strict(known, subjects, default=None, return_dtype=pl.String)
        return found.with_columns(subject=named).drop_nulls("subject")

    def _as_stored(self, lookup: Lookup, field: str) -> pl.Series:
        is_masked = self.dataset.has_column(field) and self.dataset.declared(self.dataset.column_named(field)).mask
        return hashed(lookup(field), lambda: self.secret) if is_masked else lookup(field)

    def named_by(self, words: pl.Series) -> pl.Series:
        """Which of these words are, by themselves, a value that names a subject."""
        return names_subject(words, self._named, self.secret)


def naming_digests(rules: Mapping[Rule, Mapping[str, str]]) -> pl.Series:
    """Those of the values that name a subject by themselves."""
    own = (known for rule, known in rules.items() if rule.is_firm and len(rule.fields) == 1)
    return pl.Series([digest for known in own for digest in known], dtype=pl.String)


def names_subject(words: pl.Series, naming: pl.Series, key: str) -> pl.Series:
    return digests([words], key).is_in(naming.implode()).fill_null(False)


def is_bare_address(texts: pl.Series) -> pl.Series:
    """In small letters, and with nothing around it."""
    return texts.str.contains(r"^[a-z0-9._+-]+@[a-z0-9.-]*[a-z0-9]$").fill_null(False)


def addresses_in(texts: pl.Series) -> pl.DataFrame:
    """The `row` and `text` of each mail address, in small letters and once for each row."""
    rows = texts.str.contains("@", literal=True).arg_true()
    inner = texts.gather(rows).str.to_lowercase().str.extract_all(ADDRESS)
    return pl.DataFrame({"row": rows, "text": inner}).explode("text").drop_nulls().unique(maintain_order=True)


def link_column(link: Link) -> str:
    return f"value of {SEPARATOR.join(link.to_fields)}"


def split(values: pl.Series, count: int) -> list[pl.Series]:
    """What `joined` was given."""
    return [values] if count == 1 else values.str.splitn(SEPARATOR, count).struct.unnest().get_columns()
