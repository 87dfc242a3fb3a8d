import pytest

from intakt.api.remote.deliveries import RawRow
from intakt.server.console.marking import marked


@pytest.mark.parametrize(
    ("header", "text", "field", "value", "shown"),
    [
        ("a,b,c", "5,5,5", "b", "5", "5,[5],5"),
        ('a;"b;x";c', '"1;""2";03/04/25;3', "b;x", "2025-04-03", '"1;""2";[03/04/25];3'),
        ("a,b", "1,", "b", None, "1,[]"),
        (None, '{"a": 5, "b": "x\\"y"}', "b", 'x"y', '{"a": 5, "b": ["x\\"y"]}'),
        ("cow;kg", "112,5;12,5;2012.5", "number", "12.5", "112,5;[12,5];2012.5"),
        ("a,b", "1,2", "computed", "3", "1,2"),
    ],
)
def test_a_value_is_marked_by_its_field_or_else_by_its_spelling(header, text, field, value, shown):
    row = RawRow("line 2", text, header, header and (";" if ";" in header else ","))
    assert "".join(f"[{part}]" if is_marked else part for part, is_marked in marked(row, field, value)) == shown
