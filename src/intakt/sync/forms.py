"""A remote caller's answers. They are only ever text: none names a file, an adapter or a dataset."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from intakt.errors import UsageError
from intakt.schema.options import Options, parse_options
from intakt.sources.vendors.base import FormField

READING_CHOICES = ("timezone", "date_order", "decimal", "encoding")
"""The only options of Intakt's own that a form can set."""
ANSWER_CHARACTERS = 200


def checked(
    answers: Mapping[str, str], fields: Sequence[FormField], longest: int = ANSWER_CHARACTERS
) -> dict[str, str]:
    """Those that are not blank. No message quotes an answer or a strange name, since either may be a password."""
    given = {name: answer for name, answer in answers.items() if answer.strip()}
    if given.keys() - {field.name for field in fields}:
        raise UsageError(f"the form has no such field. Answer only: {', '.join(field.name for field in fields)}.")
    for field in fields:
        answer = given.get(field.name)
        if answer is None:
            if field.required:
                raise UsageError(f"`{field.name}` is missing. Give {field.label}.")
        elif field.choices and answer not in field.choices:
            raise UsageError(f"`{field.name}` is wrong. Choose from: {', '.join(field.choices)}.")
        elif len(answer) > longest or not answer.isprintable():
            raise UsageError(f"`{field.name}` is wrong. Give one line of at most {longest:,} characters.")
    return given


def reading_options(answers: Mapping[str, str], fixed: Mapping[str, str]) -> Options:
    try:
        options = parse_options({name: answer for name, answer in answers.items() if name in READING_CHOICES})
    except UsageError as error:
        raise UsageError(str(error).removeprefix("--")) from None  # here it is a field, not a flag
    extra = {name: answer for name, answer in answers.items() if name not in READING_CHOICES}
    return replace(options, extra={**extra, **fixed})
