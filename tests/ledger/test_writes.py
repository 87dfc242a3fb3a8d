"""Writes with no delivery: several datasets, deletes, retiring and tenants."""

import pytest
from support.ledger import ENTRY, counts, dataset, records, write

from intakt import IntaktError, SchemaError
from intakt.ledger import catalog
from intakt.ledger.scope import Scope
from intakt.ledger.write import writing

STATE = "select id, v from t"
T, U = dataset("t"), dataset("u")


def test_one_write_changes_several_datasets_or_none_of_them(place):
    db = place.session()
    assert write(db, (T, records((1, "a"))), (U, records((2, "b"), (3, "c")))) == (1, {"new": 1}, {"new": 2})
    with pytest.raises(ZeroDivisionError):
        write(db, (T, records((1, "x"))), (U, records(2)), before_commit=lambda _: 1 / 0)
    assert write(db, (T, records((1, "a"))), (U, records(3))) == (2, {"unchanged": 1}, {"changed": 1, "removed": 1})
    both = "select id, v, _delivery from t union all select id, v, _delivery from u"
    assert place.rows(both) == [(1, "a", None), (2, "b", None)]
    assert len(place.rows(both, at=1)) == 3
    (revision,) = place.api.history("t", {"id": 1})
    assert (revision.write, revision.kind, revision.origin) == (1, "app_edit", {"by": "a test"})


def test_a_write_that_is_not_finished_keeps_nothing(place):
    db = place.session()
    tenant, shapes = catalog.tenant_named(db, "default"), {"t": lambda stored: T}
    with pytest.raises(IntaktError, match="sealed"), writing(db, tenant, shapes) as unsealed:
        unsealed.change("t").add(records((1, "a")))
    with pytest.raises(IntaktError, match="applied no change"), writing(db, tenant, shapes) as unapplied:
        unapplied.seal(ENTRY)
    assert place.execute("select to_regclass('t')") == [(None,)]


def test_appends_with_no_delivery_never_meet(place):
    db, log = place.session(), dataset(key=())
    for number in (1, 2):
        assert write(db, (log, records((1, "a"), (1, "a")), records((1, "a")))) == (number, {"new": 3})
    with pytest.raises(SchemaError, match="no key"):
        write(db, (log, records(1)))
    assert len(place.rows(STATE)) == 6


def test_deletes_and_rows_take_effect_in_their_order(place):
    db = place.session()
    write(db, (T, records((1, "a"), (2, "b"), (3, "c")), records(2, 3, (3, "back"), 8)))
    assert place.rows(STATE) == [(1, "a"), (3, "back")]
    assert write(db, (T, records(7))) == (None, {"unchanged": 1})
    assert write(db, (T, records((1, "x"), 1))) == (2, {"superseded": 1, "changed": 1, "removed": 1})
    write(db, (T, records((1, "a"))))
    assert [(r.write, r.change) for r in place.api.history("t", {"id": 1})] == [(1, "new"), (2, "removed"), (3, "new")]
    assert place.rows(STATE, at=2) == [(3, "back")]
    assert [entry.records for entry in place.api.log("t")] == [2, 1, 2]


def test_a_retired_record_stays_for_what_refers_to_it(place):
    db, retiring, whole = place.session(), dataset(on_remove="retire"), Scope(snapshot=True)
    write(db, (retiring, records((1, "a"), (2, "b"), (3, "c"))))
    place.execute("create table notes (id bigint references t); insert into notes values (1), (2)")
    assert write(db, (retiring, records(1))) == (2, {"changed": 1, "removed": 1})
    assert write(db, (retiring, records(1))) == (None, {"unchanged": 1})
    assert write(db, (retiring, records((3, "c"))), scope=whole) == (3, {"unchanged": 1, "removed": 1})
    assert place.rows("select id, v, _retired from t") == [(1, "a", True), (2, "b", True), (3, "c", False)]
    assert write(db, (retiring, records((1, "a"), (3, "c"))), scope=whole) == (4, {"new": 1, "unchanged": 1})
    live = [[id_ for (id_,) in place.rows("select id from t where not _retired", at=n)] for n in (1, 2, 3, 4)]
    assert live == [[1, 2, 3], [2, 3], [3], [1, 3]]
    assert [r.change for r in place.api.history("t", {"id": 1})] == ["new", "removed", "new"]
    assert [(d.change, d.key) for d in place.api.diff("t", 1, 4)] == [("removed", {"id": 2})]


@pytest.mark.parametrize("key", ["id", None])
def test_tenants_of_a_shared_dataset_never_touch_each_other(place, key):
    odd = "O'Brien \\ 100% {farm}"
    place.load("id,v\n1,a\n2,b\n", key=key, mode="snapshot", tenant="north")
    assert counts(place.load("id,v\n1,a\n3,c\n", tenant=odd)) == {"new": 2}
    assert counts(place.load("id,v,w\n1,a,\n", tenant=odd)) == {"unchanged": 1, "removed": 1}
    assert place.load("id,v\n", tenant=odd).status == "held"
    query = "select _tenant, id from t"
    assert set(place.rows(query)) == {("north", 1), ("north", 2), (odd, 1)}
    assert [len(place.rows(query, at=n)) for n in (1, 2, 3)] == [2, 4, 3]


def test_a_single_tenant_dataset_has_a_plain_key_and_refuses_others(place):
    place.load("id,v\n1,a\n", key="id")
    key = "select pg_get_constraintdef(oid) from pg_constraint where conrelid = 't'::regclass and contype = 'p'"
    assert place.execute(key) == [("PRIMARY KEY (id)",)]
    assert "belongs to one tenant" in place.load("id,v\n1,b\n", tenant="north").error
    assert place.rows(STATE) == [(1, "a")]
