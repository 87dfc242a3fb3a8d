"""What a feed's earlier files were told or showed about the way that they write numbers and times."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from intakt.schema.options import Options

REMEMBERED = ("decimal", "date_order", "two_digit_years_from", "timezone", "dst_gap", "dst_overlap")
PROVABLE = ("decimal", "date_order")
ASSUMED = "assumed_decimal"  # counts values such as 43.437 that were read with a decimal point for want of any proof
STRAY = 20  # one value in so many, or fewer, is no evidence against the rest
MOST_COUNTED = 10_000

Tally = dict[str, dict[str, int]]
"""By option and choice, how many values can be read in that way alone."""


class Memory(Struct, frozen=True, omit_defaults=True):
    given: dict[str, Any] = field(default_factory=dict)
    seen: Tally = field(default_factory=dict)

    def guide(self, option: str) -> Any:
        """The choice to follow where a file does not settle it. None if there is none, or the files disagree."""
        counts = self.seen.get(option, {})
        if option in self.given or not counts:
            return self.given.get(option)
        best = max(counts, key=lambda choice: counts[choice])
        return best if (sum(counts.values()) - counts[best]) * STRAY <= counts[best] else None

    def support(self, option: str, choice: str) -> int:
        if option in self.given:
            return MOST_COUNTED if self.given[option] == choice else 0
        return self.seen.get(option, {}).get(choice, 0)

    def told(self, given: Mapping[str, Any]) -> "Memory":
        return replace(self, given={**self.given, **given}) if given else self

    def having_seen(self, proofs: Tally) -> "Memory":
        seen = dict(self.seen)
        for option, counts in proofs.items():
            known = seen.get(option, {})
            seen[option] = known | {c: min(known.get(c, 0) + count, MOST_COUNTED) for c, count in counts.items()}
        return replace(self, seen=seen)

    def at_least(self, choices: Mapping[str, Any]) -> "Memory":
        """For choices that were followed, with no count of the values that spoke for them."""
        unseen = (
            option for option in PROVABLE if option in choices and not self.seen.get(option, {}).get(choices[option])
        )
        return self.having_seen({option: {choices[option]: 1} for option in unseen})


def given_in(options: Options) -> dict[str, Any]:
    return {name: getattr(options, name) for name in REMEMBERED if getattr(options, name) is not None}
