"""All that a user can see of the dataset `t`, to compare a quick way of loading with the usual one."""

import msgspec

from intakt.schema.memory import REMEMBERED, Memory


def after_load(place, report):
    tables = [
        place.execute(f"select (to_jsonb(r) - '{{_write_id,_until_id,_seal}}'::text[])::text from {t} r order by 1")
        for t in ("t", "intakt_history.t")
    ]
    skips = [(s.position, s.field, s.text, s.reason) for s in place.api.skips("t")]
    return vars(report), tables, place.types(), skips


def remembered(place):
    """A way that surveys fewer values counts fewer proofs, and must come to the same choices."""
    plans = """select (body #> '{contribution,plans}')::jsonb #- '{t,proofs}' from intakt_ledger.journal
               where kind = 'write' order by id"""
    readings = "select intakt_ledger.document(options_id), last_position from intakt_ledger.deliveries order by id"
    memories = msgspec.convert(place.execute("select conventions from intakt_ledger.feeds"), list[tuple[Memory | None]])
    guides = [[memory and memory.guide(option) for option in REMEMBERED] for (memory,) in memories]
    return place.execute(plans), place.execute(readings), guides
