"""Names of datasets, tenants, fields and columns."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from intakt.errors import UsageError

NAME_BYTES = 63
DIGEST_DIGITS = 8
SYSTEM_COLUMNS = {"tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"}
OWN_SCHEMAS = {"information_schema", "intakt_ledger", "intakt_history", "intakt_at", "intakt_changes"}


def dataset_name(written: str) -> str:
    """Fold a name as SQL does, so that `select * from <name>` finds the table."""
    name = "".join(letter.lower() if letter.isascii() else letter for letter in written)
    if not re.fullmatch(r"(?:[^\W\d]\w*\.)?[^\W\d]\w*", name) or len(name.encode()) > NAME_BYTES:
        raise UsageError(
            f"{written!r} cannot name a dataset. Use letters, digits and _, at most {NAME_BYTES} bytes, "
            "starting with a letter, with an optional schema in front: milk, or raw.milk."
        )
    if name.startswith("pg_") or name.rpartition(".")[0] in OWN_SCHEMAS:
        raise UsageError(f"{written!r} lies among the names of PostgreSQL or of Intakt itself. Choose another.")
    return name


def label(what: str, written: str) -> str:
    """Check the name of a tenant, feed or role."""
    if not written.strip() or not written.isprintable() or len(written.encode()) > NAME_BYTES:
        raise UsageError(f"{written!r} cannot name a {what}. Use 1 to {NAME_BYTES} bytes of printable text.")
    return written


def storable(text: str) -> str:
    """Spell out what PostgreSQL cannot hold in a name or a message: NUL, and half a surrogate pair."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")


def field_names(header: Iterable[str | None]) -> list[str]:
    """A distinct name for every cell of a header, blank and repeated ones too."""
    firsts = [storable(cell or "").strip() or f"(column {number})" for number, cell in enumerate(header, start=1)]
    stated, repeats, names = set(firsts), Counter[str](), []
    for name in firsts:
        repeats[name] += 1
        while repeats[name] > 1 and f"{name} ({repeats[name]})" in stated:
            repeats[name] += 1
        names.append(name if repeats[name] == 1 else f"{name} ({repeats[name]})")
    return names


def unrepeated(field: str) -> str:
    """Without the number that `field_names` gives a repeated name."""
    return re.sub(r" \([0-9]+\)$", "", field)


def is_unnamed(field: str) -> bool:
    return re.fullmatch(r"\(column \d+\)", field) is not None


@lru_cache(maxsize=4096)  # a path asks for the same keys in every row
def normalised(name: str) -> str:
    """What the spellings of one name have in common. XML writes attributes and namespaces with `@` and `:`."""
    return re.sub(r"[\s_@:-]+", "", unicodedata.normalize("NFC", name).lower()) or name


def dataset_of_stream(schema: str, stream: str) -> str:
    table = re.sub(r"^(?![^\W\d])", "_", snake_case(stream))
    return f"{schema}.{shortened(table, NAME_BYTES - len(schema.encode()) - 1)}"


def spelled_like(name: str, candidates: Collection[str]) -> list[str]:
    """The candidate that is this name, or else those that are another spelling of it."""
    if name in candidates:
        return [name]
    wanted = normalised(name)
    return [candidate for candidate in candidates if normalised(candidate) == wanted]


@lru_cache(maxsize=4096)
def snake_case(field: str) -> str:
    text = unicodedata.normalize("NFC", field)
    spaced = []
    for index, letter in enumerate(text):
        before, after = text[index - 1 : index], text[index + 1 : index + 3]
        # "HTTPServer" has two words, and "IDs" one.
        ends_acronym = before.isupper() and after[:1].islower() and (after[0] != "s" or after[1:].islower())
        if letter.isupper() and (before.islower() or (before.isdigit() and after[:1].islower()) or ends_acronym):
            spaced.append(" ")
        spaced.append(letter if unicodedata.category(letter)[0] in "LMN" else " ")
    name = "_".join("".join(spaced).lower().split())
    return f"{name}_" if name in SYSTEM_COLUMNS else name


def is_column_name(name: str) -> bool:
    plain = all(letter == "_" or unicodedata.category(letter)[0] in "LMN" for letter in name)
    usable = 0 < len(name.encode(errors="replace")) <= NAME_BYTES and name not in SYSTEM_COLUMNS
    return plain and usable and name == name.lower() and not name.startswith("_")


def new_column_names(fields: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Name a column for each field. The result does not depend on the fields' order."""
    claims: dict[str, list[str]] = {}
    for field in fields:
        claims.setdefault(snake_case(field), []).append(field)
    names = {
        field: name
        for name, rivals in claims.items()
        for field in rivals
        if name not in taken and is_column_name(name) and (len(rivals) == 1 or field == name)
    }
    used = {*taken, *names.values()}
    for field in sorted(set(fields) - names.keys()):
        names[field] = next(name for name in _names_with_digest(field) if name not in used)
        used.add(names[field])
    return {field: names[field] for field in fields}


def _names_with_digest(field: str) -> Iterator[str]:
    stem = (snake_case(field) or "column").encode()[: NAME_BYTES - DIGEST_DIGITS - 1].decode(errors="ignore")
    digest = field
    while True:
        digest = hashlib.sha256(digest.encode()).hexdigest()
        yield f"{stem.rstrip('_')}_{digest[:DIGEST_DIGITS]}"


def shortened(name: str, most_bytes: int) -> str:
    """A name that is too long ends in a digest of it."""
    if len(name.encode()) <= most_bytes:
        return name
    stem = name.encode()[: most_bytes - DIGEST_DIGITS - 1].decode(errors="ignore")
    return f"{stem}_{hashlib.sha256(name.encode()).hexdigest()[:DIGEST_DIGITS]}"


def in_counting_order(path: str) -> str:
    """So that part-10 comes after part-9, since with a key the last row wins."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path)
