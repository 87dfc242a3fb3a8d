"""The largest input that Intakt takes. docs/reference/formats.md lists these for users."""

from intakt.errors import InputError

MIB = 1 << 20

RECORD_BYTES = 32 * MIB
JSON_VALUES = 4_000_000  # in one record: parsed, each takes about 100 bytes, however short it is written
NESTING = 100
COLUMNS = 1500  # PostgreSQL allows 1,600, and Intakt adds a few
KEY_BYTES = 2000  # an index entry holds about 2,700
DIGITS = 15_000  # in one number; PostgreSQL keeps 16,383 after the point
EXPONENT = 1000  # numbers are stored written out, so 1e999999 would be a megabyte
ZIP_FILES = 100_000
ZIP_DEPTH = 3  # of archives within each other, the outermost included

# A compressed input may unpack to the larger of these two.
UNPACKED_BYTES = 256 * MIB
UNPACKED_RATIO = 500


def unpacked_limit(packed_bytes: int, chosen: int | None) -> int:
    return chosen or max(UNPACKED_BYTES, packed_bytes * UNPACKED_RATIO)


def unpacks_too_large(limit: int) -> InputError:
    return InputError(
        f"it unpacks to more than the limit of {limit:,} bytes. If that is expected, raise --max-unpacked-bytes."
    )


def record_too_large(position: int) -> InputError:
    return InputError(
        f"the record at position {position} is larger than the limit of {RECORD_BYTES // MIB} MiB. "
        "Check that --format is right, or split the record."
    )


def too_many_json_values() -> InputError:
    return InputError(
        f"a JSON record has more than the limit of {JSON_VALUES:,} values. Split it or, if it holds the records, "
        "name the way to them with --records-path."
    )


def nested_too_deep() -> InputError:
    return InputError(f"a value is nested deeper than the limit of {NESTING} levels. Flatten it and load again.")


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise InputError(
            f"it has more than the limit of {COLUMNS:,} columns. Split it, or nest some of the fields in one."
        )
