"""What a field's name says of its values. Only whole words count: `candidate` says nothing of dates."""

from intakt.schema.names import snake_case


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BIRTH = _words("born birth birthday birthdate dob geburtsdatum geboortedatum naissance nacimiento nascita")
_PAST = _BIRTH | _words("died death founded built hired joined created opened issued established since")
_FUTURE = _words("expiry expires expiration due maturity matures until deadline renewal forecast planned retirement")
_DATE = _BIRTH | _words("date dates day dt dat datum fecha dato data jour tag time timestamp datetime when")
_SPAN = _words("slot span shift period window range hours interval")
_VERSION = _words("version versions ver release revision firmware")
_CODE = _VERSION | _words(
    "id ids code codes no nr number ref reference sku zip postcode phone tel telephone mobile fax ip address isbn "
    "account serial commit hash list choices tags"
)
_LABEL = _words("name names label title key item type kind category group status description gene sample subject")
_PLACE = _words("city town country region state street site station location email colour color x y z lat lon")
_AMOUNT = _words(
    "amount amt price total cost costs sum balance value revenue sales salary income profit net gross debit credit fee "
    "tax budget qty quantity count population weight kg litres liters eur usd gbp betrag preis saldo summe umsatz "
    "menge bedrag prijs montant prix importe precio importo prezzo valor"
)


class NameSigns:
    def __init__(self, name: str) -> None:
        words = snake_case(name).split("_")
        self.past, self.future = not _PAST.isdisjoint(words), not _FUTURE.isdisjoint(words)
        self.birth = not _BIRTH.isdisjoint(words)
        self.span = not _SPAN.isdisjoint(words)
        self.refers = len(words) > 1 and words[-1] in ("id", "fk")
        """Whether it refers to the key of some table."""
        self.version = words[-1] in _VERSION
        # In `account balance` and `price code`, the last word says what the values are.
        self.code = words[-1] in _CODE and words not in (["number"], ["no"])
        self.amount = not self.code and not _AMOUNT.isdisjoint(words)
        is_event = self.past or self.future or (len(words) > 1 and words[-1] in ("at", "on"))
        self.date = not self.code and not self.amount and (is_event or not _DATE.isdisjoint(words))
        self.is_label = self.code or self.date or words[-1] in _LABEL
        self.is_known = self.is_label or self.amount or not _PLACE.isdisjoint(words)
        """Whether it is among the usual names of columns."""
