"""Number formats that show a number as a code with leading zeros, such as a postcode under `00000\\-0000`."""

import operator
import re

_COLOUR_OR_LOCALE = re.compile(r"\[(?![<>=])[^\]]*\]")
_CONDITION = re.compile(r"\[(<=|>=|<|>|=)([0-9]+)\]")
_TOKEN = re.compile(r'"([^"]*)"|\\(.)|([-() /:])|([0#])|(.)')
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}

Pattern = list[tuple[str, str]]
"""Each part is a literal text, or else the placeholder of a digit."""


def is_code_format(code: str) -> bool:
    return all(_pattern(section) for section in _sections(code))


def shown(code: str, digits: str) -> str:
    """As Excel shows this whole number."""
    sections = _sections(code)
    pattern = _pattern(next((section for section in sections if _applies(section, int(digits))), sections[-1]))
    parts, left = [], list(digits)
    first = next(at for at, (_, placeholder) in enumerate(pattern) if placeholder)
    for at, (literal, placeholder) in reversed(list(enumerate(pattern))):
        if at == first and left:
            parts.append("".join(left))
        elif placeholder:
            parts.append(left.pop() if left else placeholder.strip("#"))
        else:
            parts.append(literal)
    return "".join(reversed(parts))


def _sections(code: str) -> list[str]:
    """Those for positive numbers. Without a condition, the later ones are for negatives, zero and text."""
    sections = _COLOUR_OR_LOCALE.sub("", code).split(";")
    return sections[: sum(bool(_CONDITION.match(section)) for section in sections) + 1]


def _applies(section: str, number: int) -> bool:
    condition = _CONDITION.match(section)
    return not condition or bool(_COMPARISONS[condition[1]](number, int(condition[2])))


def _pattern(section: str) -> Pattern:
    """Empty if it is an amount's: it has decimals, thousands, a currency or a unit, or it pads nothing."""
    tokens = _TOKEN.findall(_CONDITION.sub("", section))
    pattern = [(quoted + escaped + bare, placeholder) for quoted, escaped, bare, placeholder, _ in tokens]
    is_amount = any(other for *_, other in tokens) or re.search("[$€£¥%]", section)
    pads = sum(placeholder == "0" for _, placeholder in pattern) > 1
    return pattern if pads and not is_amount and not pattern[-1][0].strip(" )") else []
