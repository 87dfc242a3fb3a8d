"""Keeps a database and its archive one pair: nothing writes through a pair that does not match.

Before it adds to the archive's journal, a database commits a numbered mark and puts it in the archive. The pair matches
while the database knows every mark there, and the archive has one as new as the last that was stored. That costs one
listing. Marks only save work: where they leave any doubt, the two journals are compared.
"""

from psycopg.pq import TransactionStatus

from intakt.archive.marks import Mark, newest_marks, replace_marks
from intakt.db.statements import Connection, Statements
from intakt.errors import MismatchError, UnavailableError
from intakt.ledger.comparison import Comparison

SQL = Statements(__file__)
REBUILDING = "a rebuild is unfinished, so nothing may change. Wait for it, or finish it with `intakt rebuild`."
GLANCES = 2  # a listing can fall between another process's new mark and the deletion of its old one


def require(db: Connection) -> None:
    """Raise unless this session may write."""
    _checked_marks(db)


def require_once(db: Connection) -> None:
    """As `require`, unless this session has passed it already. Restoring a database ends its sessions."""
    if not db.is_paired:
        require(db)


def refuse_mismatch(db: Connection) -> None:
    """For a process that starts: an archive that is away is an outage to wait out, and the wrong one is not."""
    try:
        require(db)
    except MismatchError:
        raise
    except (UnavailableError, OSError):
        pass


def require_in_full(db: Connection) -> None:
    """As `require`, and without trusting the marks. Call it before deleting from the archive."""
    require(db)
    _compare(db)


def claim(db: Connection) -> None:
    """As `require`, before a file is stored. It marks an archive that does not yet show whose it is."""
    marks, are_own = _checked_marks(db)
    if not are_own and db.info.transaction_status == TransactionStatus.IDLE:  # a dry run leaves no mark
        leave_mark(db, marks)


def advance(db: Connection) -> None:
    """As `require`, between a commit and its copy in the archive. From then on an older backup no longer matches."""
    leave_mark(db, _checked_marks(db)[0])


def leave_mark(db: Connection, older: list[Mark]) -> None:
    """Call it outside a transaction, on a pair that is known to match."""
    mark = None
    while mark is None:  # another process may take the same number
        mark = SQL.run(db, "issue_mark", above=max((each.serial for each in older), default=0)).fetchone()
    replace_marks(db.archive(), older, Mark(*mark))
    SQL.run(db, "note_stored", serial=mark[0])


def _checked_marks(db: Connection) -> tuple[list[Mark], bool]:
    """The archive's marks, and whether they alone show that the pair matches."""
    is_rebuilding, is_rebuilder, stored = SQL.run(db, "state").fetchall()[0]
    if is_rebuilding:
        if is_rebuilder:
            return [], True
        raise MismatchError(REBUILDING)
    for _ in range(GLANCES):
        marks = newest_marks(db.archive())
        is_recent = bool(marks) and marks[0].serial >= stored
        if is_recent and SQL.value(db, "knows_marks", tokens=[mark.token for mark in marks]):
            db.is_paired = True
            return marks, True
    _compare(db)
    return marks, False


def _compare(db: Connection) -> None:
    mismatch = next(Comparison(db, db.archive()).mismatches(), None)
    db.is_paired = mismatch is None
    if mismatch:
        raise MismatchError(str(mismatch))
