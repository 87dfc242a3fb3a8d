"""Each session's last form, by which any server knows a double click."""

from datetime import timedelta

from intakt.access.tokens import hashed
from intakt.db.statements import Connection, Statements

SQL = Statements(__file__)
REMEMBERED = timedelta(seconds=2)
"""After the form has been answered."""
LONGEST_ANSWER = timedelta(minutes=2)
"""Past that, the server that took the form may have died."""


def first_answer(db: Connection, session: str, form: bytes) -> str | None:
    """Where this same form has just led, or "" while it is being answered. With None, the caller is to answer it."""
    with db.transaction():
        facts = {"session": hashed(session), "form": form}
        answer: str | None = SQL.value(db, "answer", **facts, remembered=REMEMBERED, longest=LONGEST_ANSWER)
        if answer is None:
            SQL.run(db, "take", **facts)
    return answer


def answered(db: Connection, session: str, form: bytes, location: str | None) -> None:
    """A form that led nowhere was refused, and may be sent again."""
    SQL.run(db, "answered", session=hashed(session), form=form, location=location)
