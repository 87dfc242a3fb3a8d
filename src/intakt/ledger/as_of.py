"""Makes an ordinary query read at an earlier write.

Each dataset that it names, and each view over one, gets a temporary view of its earlier rows. PostgreSQL looks among
temporary objects first, so only names with a schema need to be changed in the query's text.
"""

import re
from typing import NamedTuple

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.errors import UsageError

SQL = Statements(__file__)
_TOKEN = re.compile(
    r"""(?P<space>\s+|--[^\n]*) | /\*
      | [eE]'(?:[^'\\]|\\.|'')*' | '(?:[^']|'')*' | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
      | "(?P<quoted>(?:[^"]|"")+)" | (?P<word>[^\W\d][\w$]*) | .""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class _Relation(NamedTuple):
    oid: int
    schema: str
    name: str
    visible: bool
    read_at: list[str] | None
    view: str | None


class Shadows:
    """Use it inside a transaction that will be rolled back."""

    def __init__(self, db: Connection, write: int) -> None:
        self._db, self._write = db, write
        relations = [_Relation(*row) for row in SQL.run(db, "relations")]
        self._qualified = {(relation.schema, relation.name): relation for relation in relations}
        self._visible = {relation.name: relation for relation in relations if relation.visible}
        self._reserved = {word for (word,) in SQL.run(db, "reserved_words")}
        self._made: set[str] = set()

    def rewrite(self, query: str) -> str:
        tokens = tokens_of(query)
        words = [None, *map(_identifier, tokens), None, None, None]
        texts = ["", *(token[0].lower() for token in tokens), "", "", ""]
        result, copied = "", 0
        for at in range(1, len(tokens) + 1):
            first = at - 2 if texts[at - 1] == "." and words[at - 2] == self._db.info.dbname else at
            if texts[first - 1] == "." or not (word := words[at]):
                continue
            if texts[at + 1] == "." and (relation := self._qualified.get((word, words[at + 2] or ""))):
                after = texts[at + 3]
                has_alias = after == "as" or (words[at + 3] is not None and after not in self._reserved)
                stand_in = self._stand_in(
                    relation, is_column=after == ".", alias=not has_alias and texts[first - 1] != "table"
                )
                result, copied = result + query[copied : tokens[first - 1].start()] + stand_in, tokens[at + 1].end()
            elif word in self._visible:
                self._make(self._visible[word], word)
        return result + query[copied:]

    def _stand_in(self, relation: _Relation, *, is_column: bool, alias: bool) -> str:
        own_name = sql.Identifier(relation.name).as_string(self._db)
        if is_column:
            return own_name
        self._make(relation, f"_at_{relation.oid}")
        return f"pg_temp._at_{relation.oid}" + (f" as {own_name}" if alias else "")

    def _make(self, relation: _Relation, name: str) -> None:
        if name in self._made:
            return
        self._made.add(name)
        rows: sql.Composable
        if relation.read_at:
            rows = SQL.compose("rows_at", at=sql.Identifier(*relation.read_at), write=sql.Literal(self._write))
        elif relation.view:
            rows = sql.SQL(self.rewrite(relation.view))
        else:
            raise UsageError(f"{relation.name} is a materialized view, which keeps no history. Query its datasets.")
        SQL.run(self._db, "create_view", name=sql.Identifier(name), rows=rows)


def tokens_of(query: str) -> list[re.Match[str]]:
    """Its words, literals and signs, without comments."""
    tokens, at = [], 0
    while token := _TOKEN.match(query, at):
        comment_end = _comment_end(query, at) if token[0] == "/*" else None
        if token["space"] is None and not comment_end:
            tokens.append(token)
        at = comment_end or token.end()
    return tokens


def _comment_end(query: str, start: int) -> int | None:
    """Comments nest. One that never ends is left for PostgreSQL to refuse."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(query, start):
        if not (depth := depth + (1 if mark[0] == "/*" else -1)):
            return mark.end()
    return None


def _identifier(token: re.Match[str]) -> str | None:
    if token["quoted"]:
        return token["quoted"].replace('""', '"')
    return token["word"] and re.sub("[A-Z]+", lambda capitals: capitals[0].lower(), token["word"])
