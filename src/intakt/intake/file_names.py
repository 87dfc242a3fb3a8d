"""What two files' names say of each other: one is a copy, a rotated self, or the next of a series."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from intakt.compression import SUFFIXES
from intakt.schema.names import in_counting_order

_PARTS = re.compile(
    r"(?P<folder>.*[/\\])?(?P<stem>.+?)"
    rf"(?:(?P<suffix>\.(?!(?:{SUFFIXES}|zip|old|bak|orig)$)[a-z][a-z0-9]{{1,7}})"
    rf"(?P<rotation>[._-][0-9][0-9._T-]*|\.(?:old|bak|orig))?)?(?:\.(?:{SUFFIXES}|zip))?",
    re.IGNORECASE | re.DOTALL,
)
_COPY_WORDS = "copy(?: of)?|kopie|copie|copia|old|bak|backup|orig|original|archived?|processed|done"
_COPY_MARKS = re.compile(rf"(?:[ ._()-]|[0-9]|(?<=[0-9])[tz]|{_COPY_WORDS})*", re.IGNORECASE)
_COPY_WORD = re.compile(rf"(?<![a-z])(?:{_COPY_WORDS})s?(?![a-z])", re.IGNORECASE)
_COUNTER = re.compile(r"\.([1-9][0-9]{0,2}|0)")  # as a rotation gives it, which counts back from the newest
_NUMBER = re.compile("[0-9]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(
    r"(?<![a-z0-9])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)(?![a-z0-9])",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}[-._/]?(?:0[1-9]|1[0-2])")
_MONTH_DAY = re.compile(r"(?<![0-9])(0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])(?![0-9])")
_YEAR_LAST = re.compile(
    r"(?<![0-9])(?P<first>00[0-9]{2}|[0-3]?[0-9](?=[-._ ]+[0-9]{1,4}[-._, ]+[12]))"
    r"(?:[-._ ]+(?P<second>(?:00)?[0-9]{1,2}))?[-._, ]+(?P<year>(?:19|20)[0-9]{2})(?![0-9])"
)


class _Name(NamedTuple):
    folder: str
    stem: str
    suffix: str
    rotation: str

    @property
    def base(self) -> str:
        """Without its suffix, which a series may change."""
        return self.stem + self.rotation


def _split(name: str) -> _Name:
    found = _PARTS.fullmatch(name)
    return _Name(*(part or "" for part in found.groups())) if found else _Name("", name, "", "")


def is_same_path(one: str, other: str) -> bool:
    """A load names a file by its whole path, and a feed by the part below its folder."""
    shorter, longer = sorted((one, other), key=len)
    return one == other or (longer.startswith("/") and not shorter.startswith("/") and longer.endswith(f"/{shorter}"))


def live_name(name: str) -> str | None:
    """For `app.csv.1` or `app.csv-20250425.gz`, the name that the file had before it was rotated."""
    parts = _split(name)
    return parts.folder + parts.stem + parts.suffix if _NUMBER.search(parts.rotation) else None


def is_copy(name: str, original: str) -> bool:
    """Whether it is the name that moving, copying, compressing or rotating the original would give."""
    new, old = _split(name), _split(original)
    if name == original or new.suffix.lower() != old.suffix.lower() or is_in_series(name, original):
        return False
    before, found, after = new.stem.lower().partition(old.stem.lower())
    is_whole_word = not (before[-1:].isalnum() or after[:1].isalnum())
    return bool(found and is_whole_word and _COPY_MARKS.fullmatch(before) and _COPY_MARKS.fullmatch(after))


def is_plain_copy(name: str, original: str) -> bool:
    """A copy whose name adds no number, as that of a later download would."""
    new, old = _split(name), _split(original)
    return is_copy(name, original) and _NUMBER.findall(new.stem) == _NUMBER.findall(old.stem)


def is_numbered_copy(name: str, original: str) -> bool:
    """A plain copy that keeps the original's own numbers, and so cannot be the next of a series."""
    return is_plain_copy(name, original) and bool(_NUMBER.search(_split(name).stem))


def is_in_sibling_folder(name: str, other: str) -> bool:
    """Whether it has the other's own name in a folder beside that one's, whose name does not say that it has copies."""
    new, old = _split(name), _split(other)
    is_beside = new.folder.count("/") == old.folder.count("/") and new.folder != old.folder and new.base == old.base
    return is_beside and not set(_COPY_WORD.findall(new.folder)) - set(_COPY_WORD.findall(old.folder))


def is_in_same_folder(name: str, other: str) -> bool:
    return is_same_path(_split(name).folder + "_", _split(other).folder + "_")


def is_variant(name: str, original: str) -> bool:
    """Whether it may be another version of the same export, as `pay_corrected.csv` is of `pay.csv`."""
    new, old = (re.split(r"[\W_]+", _split(each).stem.lower()) for each in (name, original))
    shorter, longer = sorted((new, old), key=len)
    return not is_in_series(name, original) and shorter in (longer[: len(shorter)], longer[-len(shorter) :])


def is_in_series(name: str, other: str) -> bool:
    """Whether the two differ, and only in their numbers."""
    return _numbered_parts(name, other) is not None


def comes_after(name: str, other: str) -> bool:
    parts = _numbered_parts(name, other)
    if parts is None:
        return False
    key = _sort_key(parts)
    return key(parts[0]) > key(parts[1])


def is_older(name: str, other: str) -> bool:
    """Whether it is an earlier file of the other's series, or a version of one, such as `p_0101_corrected.csv`."""
    parts = _split(name)
    unversioned = parts.folder + re.sub(r"(?<=[0-9])[ ._(-]+[^\W\d].*", "", parts.stem) + parts.suffix
    return comes_after(other, name) or comes_after(other, unversioned)


def tells_order(name: str, other: str) -> bool:
    """Whether the two are of one series, or selves of one log."""
    live, other_live = (_rotated_from(each, {name, other})[0] for each in (name, other))
    is_one_log = is_same_path(_without_counter(live), _without_counter(other_live))
    return is_one_log or is_in_series(name, other)


def _without_counter(name: str) -> str:
    return re.sub(r"\.[0-9]{1,3}(?=\.[a-z])", "", name)


def is_dated(name: str) -> bool:
    return bool(_YEAR_FIRST.search(name) or _MONTH_DAY.search(name) or _YEAR_LAST.search(_with_month_numbers(name)))


def _sort_key(names: Collection[str]) -> Callable[[str], str]:
    """Numbers count by their value, and a date that ends in its year counts by year, month and day."""
    dates = [date for name in names for date in _YEAR_LAST.finditer(_with_month_numbers(name))]
    turns_the_year = {month for name in names for month in _MONTH_DAY.findall(_split(name).stem)} == {"12", "01"}
    is_month_first = any(int(date["second"] or 0) > 12 for date in dates)

    def year_first(date: re.Match[str]) -> str:
        is_day_first = date["second"] and not (is_month_first or date["first"].startswith("0" * 2))
        month, day = (date["second"], date["first"]) if is_day_first else (date["first"], date["second"] or "0")
        return f"{date['year']}-{month}-{day}"

    def key(name: str) -> str:
        if turns_the_year:
            name = _MONTH_DAY.sub(lambda day: f"1{day[0]}" if day[1] == "01" else day[0], name)
        return in_counting_order(_YEAR_LAST.sub(year_first, _with_month_numbers(name)))

    return key


def _with_month_numbers(name: str) -> str:
    """A month's name becomes its number after two zeros, by which it is still told from a day."""
    return _MONTH.sub(lambda month: f"00{_MONTHS.index(month[0][:3].lower()) + 1:02}", name)


def _numbered_parts(name: str, other: str) -> tuple[str, str] | None:
    """The files' own names where those differ, and else their folders, as in `2025-04-25/prices.csv`."""
    new, old = _split(name), _split(other)
    if new.base != old.base and _COUNTER.fullmatch(new.rotation or "".join(new.stem.rpartition(".")[1:])):
        return None
    one, two = (new.folder, old.folder) if new.base == old.base else (new.base, old.base)
    if one.startswith("/") != two.startswith("/"):
        depth = min(one.count("/"), two.count("/"))
        one, two = ("/".join(each.split("/")[-depth - 1 :]) for each in (one, two))
    return (one, two) if one != two and _masked(one) == _masked(two) else None


def _masked(name: str) -> str:
    return _NUMBER.sub("0", _with_month_numbers(name))


def in_delivery_order(names: Iterable[str]) -> list[str]:
    """By name, with `part-9` before `part-10`. A log's rotated files come before it, the oldest first."""
    present = set(names)
    key = _sort_key(present)

    def place(name: str) -> tuple[str, int, int, str]:
        live, rotation = _rotated_from(name, present)
        counter = _COUNTER.fullmatch(rotation)
        return key(live), not rotation, -int(counter[1]) if counter else 0, key(name)

    ordered = sorted(sorted(present), key=place)
    # Files with a date in their own names follow that, in whichever folders they lie.
    dated = {name: base for name in ordered if is_dated(base := _split(name).base)}
    by_date = sorted(ordered, key=lambda name: key(dated.get(name, "")))
    return _permuted(ordered, by_date, lambda name: _masked(dated[name]) if name in dated else name)


def with_series_in_order(names: list[str]) -> list[str]:
    """The names as they are, except that those of one series or rotated log are put in delivery order."""
    present = set(names)
    return _permuted(names, in_delivery_order(names), lambda name: _masked(_rotated_from(name, present)[0]))


def _permuted(names: list[str], ordered: list[str], group: Callable[[str], str]) -> list[str]:
    """The names, with those of each group trading places to stand as they do in `ordered`."""
    members = defaultdict[str, deque[str]](deque)
    for name in ordered:
        members[group(name)].append(name)
    return [members[group(name)].popleft() for name in names]


def is_rotated_from(name: str, live: str) -> bool:
    return name != live and _rotated_from(name, {live})[0] == live


def _rotated_from(name: str, present: set[str]) -> tuple[str, str]:
    """Its live name and the mark of its rotation. A mark before the suffix counts only beside the live file."""
    parts = _split(name)
    if parts.rotation:
        return parts.folder + parts.stem + parts.suffix, parts.rotation
    inner = re.fullmatch(r"(.+?)(\.[0-9]{1,3}|[._-](?:19|20)[0-9]{2}-?[0-9]{2}-?[0-9]{2}[0-9._T-]*)", parts.stem)
    if inner and (live := parts.folder + inner[1] + parts.suffix) in present:
        return live, inner[2]
    return name, ""
