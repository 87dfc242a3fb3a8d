"""What Intakt promises, said again as plainly as possible, in memory and with none of its code."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Delivery:
    name: str
    rows: list  # (key, whole, thousandths), written as `key,whole.thousandths`
    mode: str
    state: str = "written"
    original: "Delivery | None" = None
    forerunners: list = field(default_factory=list)
    decimal_comma: bool = False

    @property
    def text(self):
        return "k,v\n" + "".join(f"{key},{whole}.{fraction:03}\n" for key, whole, fraction in self.rows)

    @property
    def records(self):
        """In thousandths. Under a decimal comma, 1.250 is 1250."""
        scale = 1000 if self.decimal_comma else 1
        return [(key, (whole * 1000 + fraction) * scale) for key, whole, fraction in self.rows]


class Model:
    def __init__(self, keyed):
        self.keyed = keyed
        self.deliveries = []

    @property
    def standing(self):
        return [delivery for delivery in self.deliveries if delivery.state == "written"]

    def take(self, name, rows, mode, force, state):
        """Add a delivery in the state that Intakt gave it, after checking that this is one that it may give."""
        new = Delivery(name, rows, mode, state)
        known = [d for d in self.standing if d.rows == rows]
        longer = [
            d
            for d in self.standing
            if d.rows[: len(rows)] == rows and any(d in (e, e.original) for e in self._named(new))
        ]
        if state == "duplicate":
            assert known or longer, "a new file was taken for a duplicate"
            new.original = (known or longer)[-1]
            assert not (self._went_back(new) and self._would_change(new)), "a value that returned was left out"
        elif state == "written":
            if mode == "append":  # rows that have been replaced are not in the table
                known = [d for d in known if not any(d in later.forerunners for later in self.standing)]
            assert mode != "append" or not known or force or not rows, "known rows were added again"
            assert mode != "snapshot" or force or rows or not self.table(), "an empty snapshot was not held"
            if mode != "snapshot" and not known and (shorter := self._grew_from(new)):
                series = (shorter.forerunners or [shorter])[0]
                family = [d for d in self.deliveries if d is series or d.forerunners[:1] == [series]]
                new.forerunners = [d for d in family if d is not shorter or d is series] + [shorter]
        else:
            assert state == "held" and not force
        self.deliveries.append(new)
        return new

    def table(self):
        """The records as sorted (key, value) pairs."""
        return self._keyed() if self.keyed else self._keyless()

    def _went_back(self, new):
        held = [d.original or d for d in self._named(new) if (d.original or d).state == "written"]
        return new.mode != "append" and any(d.name == new.name for d in self.standing) and held[-1].rows != new.rows

    def _would_change(self, new):
        before = self.table()
        self.deliveries.append(Delivery(new.name, new.rows, new.mode))
        after = self.table()
        self.deliveries.pop()
        return after != before

    def _named(self, new):
        return [d for d in self.deliveries if d.name == new.name and (d.original or d).state == "written"]

    def _grew_from(self, new):
        named = self._named(new)
        last_held = [d for d in named if d.state == "written"][-1:] + [d.original for d in named[-1:] if d.original]
        prefixes = [
            d
            for d in last_held
            if d.state == "written"
            and len(d.rows) < len(new.rows)
            and new.rows[: len(d.rows)] == d.rows
            and not any(d in later.forerunners for later in self.standing)
        ]
        return max(prefixes, key=lambda d: len(d.rows), default=None)

    def _keyless(self):
        if self.standing and self.standing[-1].mode == "snapshot":
            return sorted(self.standing[-1].records)
        series = {}
        for delivery in self.standing:
            series[(delivery.forerunners or [delivery])[0]] = delivery.records
        return sorted(record for records in series.values() for record in records)

    def _keyed(self):
        table = {}
        for delivery in self.standing:
            shorter = delivery.forerunners[-1:]
            while shorter and shorter[0].state != "written":
                shorter = shorter[0].forerunners[-1:]
            repeated = len(shorter[0].rows) if shorter else 0
            winners = {key: (index, value) for index, (key, value) in enumerate(delivery.records)}
            if delivery.mode == "snapshot":
                table = {key: record for key, record in table.items() if key in winners}
            for key, (index, value) in winners.items():
                stored, origin = table.get(key, (None, None))
                if stored != value and (index >= repeated or origin in delivery.forerunners):
                    table[key] = value, delivery
        return sorted((key, value) for key, (value, _) in table.items())
