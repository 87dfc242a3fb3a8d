"""Every reading choice, declared once. The command line's flags and their reference come from here."""

import codecs
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from intakt import limits
from intakt.errors import UsageError

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
ANY_SCHEMA = "*"
Quotes = Literal["double", "backslash", "none"]
SPACES, ONE_COLUMN = "spaces", "\x1f"
# Options that pick out a part of the bytes. Another part of a known file is no duplicate.
SELECTING = ("member", "protobuf_message_type", "records_path", "sheet", "xml_record_element")
DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
    "none": ONE_COLUMN,
}


def about(description: str) -> Meta:
    return Meta(description=description)


Number = Annotated[int, Meta(ge=0)]


class MessageColumns(Struct, frozen=True, omit_defaults=True):
    """What the datasets ask of a segment's messages."""

    facts: tuple[str, ...] = ()
    """Those such as `$topic` that fill a column."""
    keyed: bool = False
    key: tuple[tuple[str, ...], ...] = ()
    """For each key column that a message's value fills, the names that its field may have."""
    needed: tuple[tuple[str, ...], ...] = ()
    """The same for the other columns that a dataset cannot be made without."""
    has_number_key: bool = False
    """Whether the key is one column that is declared as a number."""
    takes_whole_key: bool = False
    """Whether a column takes `$key` itself, and not only a part of it."""
    types: tuple[tuple[tuple[str, ...], str], ...] = ()
    """For change events, each declared type with the names that its field may have."""


class Options(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """How to read a delivery. What is None is found from the content."""

    format: Annotated[str | None, about("the format; by default from the name's suffix, else the content")] = None
    encoding: Annotated[
        str | None, about("the text encoding, such as cp1252; by default UTF-8. A byte-order mark outranks it")
    ] = None
    delimiter: Annotated[str | None, about("the field separator: one character, `tab`, `spaces` or `none`")] = None
    quotes: Annotated[
        Quotes | None, about("a quote inside quotes is doubled or follows a backslash, or quotes are only characters")
    ] = None
    header_line: Annotated[Number | None, about("the line of the column names, from 1; 0 if there is none")] = None
    first_data_line: Annotated[Number | None, about("the first line of data, if not the one below the header")] = None
    last_data_line: Annotated[Number | None, about("the last line of data, if notes follow it")] = None
    short_rows: Annotated[
        Literal["skip", "pad"] | None, about("a row with too few fields is a skip (the default), or ends in NULLs")
    ] = None
    unnamed_column: Annotated[
        Literal["first", "last", "none"] | None, about("the column that a header with one name too few leaves out")
    ] = None
    partition_folders: Annotated[
        Literal["columns", "ignore"] | None, about("folders such as year=2024 give columns (the default), or not")
    ] = None
    decimal: Annotated[DecimalMark | None, about("the decimal mark of numbers written as text")] = None
    date_order: Annotated[DateOrder | None, about("the order of day, month and year in 03/04/25")] = None
    two_digit_years_from: Annotated[
        Annotated[int, Meta(ge=1000, le=9900)] | None,
        about("the first of the 100 years that a two-digit year can mean"),
    ] = None
    timezone: Annotated[str | None, about("the zone of times that state none, such as Europe/Rome")] = None
    dst_gap: Annotated[
        Literal["skip", "forward"] | None, about("a time that the clocks jumped over is a skip, or moves with them")
    ] = None
    dst_overlap: Annotated[
        Literal["skip", "earlier", "later"] | None, about("a time that came twice is a skip, or the one named")
    ] = None
    sheet: Annotated[str | None, about("the sheet of a workbook: its name, or its number from 1")] = None
    member: Annotated[str | None, about("a glob for the files to read in a zip or tar archive; by default all")] = None
    records_path: Annotated[str | None, about("the way to the array of records in JSON, such as data.items")] = None
    xml_record_element: Annotated[
        str | None,
        about("the XML element of a record, such as book or Cube[@rate]; by default the root's children"),
    ] = None
    protobuf_descriptor_file: Annotated[str | None, about("a Protobuf descriptor set, with its imports")] = None
    protobuf_message_type: Annotated[str | None, about("the full name of the Protobuf message in the file")] = None
    message_format: Annotated[
        Literal["json", "avro", "protobuf", "text"] | None, about("what a broker's messages hold; by default JSON")
    ] = None
    message_framing: Annotated[
        Literal["none", "confluent", "single_object"] | None,
        about("what stands before each message's data to name its schema; by default nothing"),
    ] = None
    avro_schema_file: Annotated[str | None, about("the schema of Avro messages, or a folder of .avsc files")] = None
    change_events: Annotated[
        Literal["debezium"] | None, about("messages are change events, and the dataset follows their table")
    ] = None
    change_time_unit: Annotated[
        Literal["ms", "us", "ns"] | None, about("the unit of times in change events without a schema, where in doubt")
    ] = None
    change_truncates: Annotated[
        Literal["stop", "skip"] | None, about("a change event that truncates its table stops the feed, or is a skip")
    ] = None
    max_unpacked_bytes: Annotated[Number | None, about("how large a compressed input may be once unpacked")] = None
    repeats: Annotated[
        Literal["replace", "add"] | None,
        about("with no key, a file that mostly repeats an earlier one's rows replaces that one, or is added to it"),
    ] = None
    known_bytes: Annotated[
        Literal["write", "skip"] | None,
        about("known bytes that may be a copy or a value that returned are written, or not"),
    ] = None
    missing_records: Annotated[
        Literal["remove", "keep"] | None,
        about("stored records that an adapter's export lacks within its span were deleted at the source, or not"),
    ] = None
    older_export: Annotated[
        Literal["add"] | None,
        about("an adapter's export is older than those stored, and adds only earlier rows"),
    ] = None
    protobuf_descriptor: bytes | None = None
    """The content of `protobuf_descriptor_file`, so that a worker or a replay needs no file."""
    avro_schemas: dict[str, str] | None = None
    """The content of `avro_schema_file`: a folder's schemas by their files' stems, or the only one under `*`."""
    message_columns: MessageColumns | None = None
    """Set for a segment, from the declarations."""
    lists_fields: bool = False
    """Set for partial updates, where a field that a record lacks differs from one that is null."""
    # What a reader has decided, and no flag names. A replay obeys these.
    column_spans: tuple[tuple[int, int], ...] | None = None
    """Where the columns of aligned text start and end."""
    stray_quotes: tuple[int, ...] = ()
    """The lines on which a quote is only a character, although a later line seems to close it."""
    extra_rows: dict[int, str] | None = None
    """By position, why each row that is no record is left out. Every finished reading has it."""
    code_formats: tuple[str, ...] | None = None
    """A workbook's number formats that show a code, other than those of zeros alone."""
    ignores_mark: bool = False
    """Whether `encoding` outranks a byte-order mark."""
    lacks_line_end: bool = False
    """Whether its last line has no end. It is recorded only for an adapter that asks."""
    verdict: dict[str, tuple[str, ...]] | None = None
    """What the adapter's comparisons with stored records have found."""
    adapter_version: str | None = None
    """That of the adapter which first read it. Empty for an earlier one that is not known, as in format 10."""
    ignores_schema_ids: bool = False
    """Whether a lone schema reads messages of any id and type, and keys are taken with their framing."""
    extra_rows_listed_by: int | None = None
    """In place of `extra_rows`, the id of the write whose list of skips has them."""
    extra: dict[str, str] = field(default_factory=dict)
    """Options that only a plug-in knows. One given as `NAME_file` is here as `NAME`, with that file's text."""


def parse_options(given: Mapping[str, object]) -> Options:
    named = {name.replace("-", "_"): value for name, value in given.items() if value is not None}
    for name in (name for name, value in named.items() if isinstance(value, str) and "\0" in name + value):
        raise UsageError(f"the reading option {name!r} holds a NUL character. Take it out.")
    known: dict[str, Any] = {name: named.pop(name) for name in Options.__struct_fields__[:-1] if name in named}
    known |= {name: str(value) for name, value in known.items() if isinstance(value, Path)}
    if "delimiter" in known:
        known["delimiter"] = DELIMITER_NAMES.get(known["delimiter"], known["delimiter"])
    for name in [name for name in named if name.endswith("_file")]:
        named[name.removesuffix("_file")] = _text(name, Path(str(named.pop(name))))
    try:
        options = msgspec.convert({**known, "extra": {k: str(v) for k, v in named.items()}}, Options, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"a reading option is wrong: {error}. See `intakt load --help`.") from None
    _check(options)
    if codecs.lookup(options.encoding or "utf-8").name.startswith("utf-32"):  # its mark starts like that of UTF-16
        options = replace(options, ignores_mark=True)
    if options.protobuf_descriptor_file and options.protobuf_descriptor is None:
        descriptor = _content("--protobuf-descriptor-file", Path(options.protobuf_descriptor_file), "a descriptor set")
        options = replace(options, protobuf_descriptor=descriptor)
    if options.avro_schema_file and options.avro_schemas is None:
        options = replace(options, avro_schemas=_avro_schemas(Path(options.avro_schema_file)))
    return options


def _avro_schemas(path: Path) -> dict[str, str]:
    files = {file.stem: file for file in sorted(path.glob("*.avsc"))} if path.is_dir() else {ANY_SCHEMA: path}
    return {name: _text("--avro-schema-file", file) for name, file in files.items()}


def _text(option: str, path: Path) -> str:
    try:
        return _content(option, path, "a setting").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{option} {path} is not UTF-8 text. Save it as that.") from None


def _content(option: str, path: Path, kind: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limits.RECORD_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{option} {path} cannot be read: {error.strerror}. Check the path.") from None
    if len(content) > limits.RECORD_BYTES:
        raise UsageError(f"{option} {path} is too large to be {kind}. Check the path.")
    return content


def _check(options: Options) -> None:
    delimiter = options.delimiter
    if (
        delimiter not in (None, SPACES)
        and delimiter is not None
        and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0')
    ):
        raise UsageError(
            "--delimiter must be one ASCII character other than a quote or a line end, `tab`, `spaces` or `none`."
        )
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding or "utf-8")
    except LookupError:
        raise UsageError(f"--encoding {options.encoding} is unknown. Try cp1252, latin-1 or utf-16.") from None
    try:
        ZoneInfo(options.timezone or "UTC")
    except (KeyError, ValueError, OSError):
        raise UsageError(f"--timezone {options.timezone} is unknown. Use a name such as Europe/Rome.") from None


class Style(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """How one field's text is read, with nothing left open."""

    decimal: DecimalMark = "."
    date_order: DateOrder = "dmy"
    two_digit_years_from: int = 1969
    timezone: str | None = None
    dst_gap: Literal["skip", "forward"] = "skip"
    dst_overlap: Literal["skip", "earlier", "later"] = "skip"
    drop_leading_zeros: bool = False
    """Only a declared type says that 007 is a number."""
    negatives: bool = False
    """Whether (30.00) and 30,00- are negative numbers."""
    short_times: bool = False
    """Whether 7am, 7.30pm and noon are times."""
    refuses_codes: bool = False
    """Whether 7137e52 and 10.100.200.101 are skips, since nothing but an inferred type says that they are numbers."""
    undecided: tuple[str, ...] = ()
    """The choices that a feed of messages was not given. A value that depends on one is a skip."""
