"""The subject is Zebra: each of their values has that word, and no other value does."""

import gzip
import io
import json
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import commands
from support.remains import assert_alike, assert_sound, holding, reads, restored
from support.samples import WRITERS, xlsx, zipped

from intakt import IntaktError, RemnantsError, SchemaError, UsageError
from intakt.archive.archive import Archive
from intakt.ledger import journal_packs

NAMES = ["id", "mail", "street"]
HEAD = "id,mail,street\n"
ANN, BEN, ZEBRA = "1,ann@example.org,Elm 1\n", "2,ben@example.org,Elm 2\n", "7,zebra@example.org,Zebra Lane 7\n"
SHOP = """
datasets:
  t: {key: [id]}
  orders: {key: [id], children: {items: order_items}, columns: {customer: {references: t}}}
  parcels: {columns: {order_id: {references: orders(id)}}}
"""
LONG = pytest.mark.long


def gone(place):
    return holding(place, "zebra", "Zebra") == []


def without_zebra(before):
    return {write: [row for row in rows if "zebra" not in repr(row).lower()] for write, rows in before.items()}


def with_metadata(**columns):
    table = pa.table({**columns, "n": [1]}).replace_schema_metadata({"author": "zebra@example.org"})
    pq.write_table(table, written := io.BytesIO())
    return written.getvalue()


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


@pytest.mark.parametrize("name", [pytest.param(each, marks=[LONG] * (each not in ("csv", "xlsx"))) for each in WRITERS])
def test_every_format_loses_the_subject_and_nothing_else(place, new_database, name):
    first = [(1, "ann@example.org", "Elm 1"), (7, "zebra@old.org", "Zebra Road 1"), (2, "ben@example.org", "Elm 2")]
    second = [(7, "zebra@example.org", "Zebra Lane 7"), (2, "ben@example.org", "Oak 2")]
    samples = [WRITERS[name](NAMES, rows) for rows in (first, second)]
    descriptor = samples[0].options.protobuf_descriptor
    options = {"protobuf_descriptor_file": place.file("row.desc", descriptor)} if descriptor else {}
    for number, sample in enumerate(samples):
        assert place.load(sample.data, name=f"{number}.{name}", key="id", options=options).status == "written"
    before, origin = reads(place, "select * from t"), place.api.why("t", 2)[0]

    report = place.api.forget("t", {"mail": "zebra@example.org"})

    assert [vars(each) for each in report.datasets] == [{"dataset": "t", "records": 1, "revisions": 2}]
    assert gone(place) and reads(place, "select * from t") == without_zebra(before)
    (now,) = place.api.why("t", 2)
    assert (now.sha256, now.place) == (origin.sha256, origin.place) and "Oak 2" in now.original and now.redacted_sha256
    assert place.load(samples[1].data, name=f"1.{name}", options=options).status == "duplicate" and gone(place)
    assert place.api.reparse(dataset="t")[0].status == "unchanged"
    assert_sound(place, new_database())


@LONG
def test_a_file_of_lines_stays_one_and_can_be_read_in_another_way(place):
    place.load(f'{HEAD}{ANN}7,zebra@example.org,"Zebra\r\nLane"\r\n2,ben@example.org,Öland\n'.encode(), key="id")
    place.api.forget("t", {"id": 7})
    (ben,) = place.api.why("t", 2)
    assert (ben.place, ben.original) == ("line 5", "2,ben@example.org,Öland") and gone(place)
    assert "redacted" in commands.run(place, "why", "t", "2").stdout
    place.api.reparse(dataset="t", options={"encoding": "latin-1"})
    assert place.texts("street") == ["Elm 1", "Ã\x96land"]


@LONG
def test_a_stand_in_says_that_it_cannot_be_read_in_another_way(place):
    book = xlsx({"People": [NAMES, [1, "ann@example.org", "Elm"]], "Old": [NAMES, [7, "zebra@example.org", "Zebra"]]})
    place.load(book, name="a.xlsx", key="id", options={"sheet": "People"})
    place.load(HEAD + ZEBRA, name="b.csv")
    place.api.withdraw(file="a.xlsx")
    place.api.forget("t", {"mail": "zebra@example.org"})
    assert gone(place)
    assert place.load(book, name="a.xlsx", options={"sheet": "Old"}).notices[-1:] == [
        "left out 1 row of forgotten subjects"
    ]
    assert gone(place) and place.texts("id") == []
    with pytest.raises(IntaktError, match="it was redacted"):
        place.api.reparse(file="a.xlsx", options={"header_line": 2})


@LONG
def test_those_who_refer_go_too_and_a_record_that_changed_hands_stays(place, new_database):
    place.file("intakt.yaml", SHOP)
    place.load(HEAD + ANN + ZEBRA)

    def order(id_, customer, note):
        return {"id": id_, "customer": customer, "note": note, "items": [{"what": note}]}

    place.load(lines(order(10, 7, "zebra"), order(11, 1, "own"), order(12, 1, "first")), "orders", name="1.jsonl")
    place.load(lines(order(12, 7, "zebra"), order(13, 7, "zebra")), "orders", name="2.jsonl")
    place.load(lines(order(13, 1, "taken over")), "orders", name="3.jsonl")
    place.load("order_id,label\n10,for Zebra\n11,for Ann\n13,for Ann too\n", "parcels", name="p.csv")
    queries = [f"select * from {name}" for name in ("orders", "order_items", "parcels")]
    before = [reads(place, query) for query in queries]

    place.api.forget("t", {"id": 7})

    assert gone(place)
    for query, then in zip(queries, before, strict=True):
        assert {write: rows for write, rows in reads(place, query).items() if write in then} == without_zebra(then)
    place.load(lines(order(14, 7, "zebra"), order(11, 7, "zebra"), order(10, 1, "mine")), "orders", name="4.jsonl")
    place.load("order_id,label\n14,for Zebra\n13,again\n", "parcels", name="q.csv")
    assert gone(place) and place.rows("select id, note from orders") == [(10, "mine"), (13, "taken over")]
    assert place.texts("label", dataset="parcels") == ["for Ann", "for Ann too", "again"]
    assert_sound(place, new_database())


@LONG
@pytest.mark.parametrize("mask", ["", "columns: {mail: {mask: hash}}"])
def test_a_reference_by_a_value_is_followed_unless_another_has_had_that_too(place, mask):
    mailings = "{columns: {address: {references: t(mail)}}}"
    place.file("intakt.yaml", f"datasets: {{t: {{key: [id], {mask}}}, mailings: {mailings}}}")
    place.load(HEAD + "7,office@example.org,Elm\n")
    place.load(HEAD + ZEBRA + "2,office@example.org,Elm\n", name="b.csv")
    place.load("address,n\nzebra@example.org,1\noffice@example.org,2\n", "mailings", name="m.csv")
    with pytest.raises(RemnantsError, match="records of mailings refer to a value of mail that both"):
        place.api.forget("t", {"id": 7})
    place.load(HEAD + "7,office@example.org,Oak\n", name="c.csv")
    place.load("address,n\nzebra@example.org,3\noffice@example.org,4\n", "mailings", name="n.csv")
    assert gone(place) and place.texts("n", dataset="mailings") == ["2", "4"]


@LONG
def test_a_foreign_key_is_a_reference_and_one_from_a_table_of_the_users_stops_all(place):
    place.load(HEAD + ANN + ZEBRA, key="id")
    place.load("id,who,note\n1,7,zebra\n2,1,x\n", "visits", key="id", name="v.csv")
    place.api.retype_column("visits", "who", "bigint")
    place.execute("alter table visits add foreign key (who) references t")
    place.execute("create table mine as select 7::bigint as who; alter table mine add foreign key (who) references t")
    with pytest.raises(SchemaError, match="mine refer"):
        place.api.forget("t", {"id": 7})
    assert place.texts("id") == ["1", "7"] and not place.api.forget_requests() and place.api.verify(deep=True).sound
    place.execute("delete from mine")
    place.api.forget("t", {"id": 7})
    assert gone(place) and place.texts("note", dataset="visits") == ["x"]


@LONG
def test_skips_and_deliveries_that_were_never_written_or_are_withdrawn_lose_them_too(place, new_database, monkeypatch):
    monkeypatch.setattr(journal_packs, "PACK_ENTRIES", 4)
    place.declare("{key: [id], ignore: [secret], columns: {id: bigint, age: integer}}")
    head = "id,mail,age,secret\n"
    others = "".join(f"{n},p{n}@example.org,30,s\n" for n in range(20, 40))
    odd = "7,zebra@example.org,zebra years,zebra\n7,zebra@example.org,41,z\n"
    odd += ",zebra@example.org,1,z\n7,zebra,1,2,3\n9,x,old,s\n"
    place.load(head + others + odd, name="a.csv")
    place.load(head + "7,zebra@example.org,42,zebra\n", name="withdrawn.csv")
    place.api.withdraw(file="withdrawn.csv")
    assert place.load(head + "7,zebra@example.org,zebra,z\n8,b,no,z\n", name="held.csv").status == "held"
    assert (
        place.load((head + "7,zebra@example.org,1,Zebraß\n5,é,2,s\n").encode("cp1252"), name="failed.csv").status
        == "failed"
    )
    place.load(head + "7,zebra@example.org,43,z\n6,six@example.org,6,s\n", name="queued.csv", queue=True, feed="later")

    place.api.forget("t", {"id": 7})

    assert gone(place)
    assert place.skips() == [(25, None, "(removed)", "too_many_fields"), (26, "age", "old", "not_a_number")]
    commands.run(place, "worker", "--drain")
    [failed] = place.execute("select id from intakt_ledger.jobs where state = 'failed'")
    commands.run(place, "jobs", "retry", *failed, "--option", "encoding=cp1252")
    commands.run(place, "worker", "--drain")
    assert place.rows("select id, mail from t where id < 10") == [(5, "é"), (6, "six@example.org"), (9, "x")]
    assert gone(place)
    assert_sound(place, new_database())


@LONG
def test_a_log_that_goes_on_growing_is_known_and_stays_without_them(place, new_database):
    start = HEAD + "".join(f"{n},p{n}@example.org,Elm {n}\n" for n in range(20, 40))
    for text in (start + "7,zeb", start + ZEBRA, start + ZEBRA + ANN):
        place.load(text, name="log.csv")
    place.api.forget("t", {"mail": "zebra@example.org"})
    report = place.load(start + ZEBRA + ANN + ZEBRA + BEN, name="log.csv")
    assert (report.new, report.unchanged) == (1, 21) and holding(place, "zeb") == []
    assert_sound(place, new_database())


@LONG
def test_another_dataset_from_the_same_file_loses_the_same_rows(place, new_database):
    place.load(HEAD + ANN + ZEBRA, key="id")
    place.load(HEAD + ANN + ZEBRA, "copy")
    assert [each.dataset for each in place.api.forget("t", {"id": 7}).datasets] == ["copy", "t"] and gone(place)
    assert_sound(place, new_database())


def test_a_dropped_dataset_still_has_files_to_forget_in(place):
    place.load(HEAD + ANN + ZEBRA, key="id")
    place.api.drop_dataset("t")
    assert place.api.forget("t", {"id": 7}).rows == 1 and gone(place)


def test_they_stay_out_until_that_is_lifted_and_the_record_has_no_value(place, new_database):
    place.load(HEAD + ANN + ZEBRA, key="id")
    commands.run(place, "forget", "t", "mail=zebra@example.org", "--yes")
    place.api.rename_column("t", "mail", "address")
    later = HEAD + "007,,Zebra\n8,zebra@example.org,Zebra\n" + BEN
    place.declare("{columns: {id: bigint}}")
    assert place.load(later, name="b.csv").new == 1 and gone(place)
    (request,) = commands.objects(place, "forget", "--requests")
    assert (request["dataset"], request["columns"], request["lifted_at"]) == ("t", ["mail"], None)
    assert "nothing was lifted" in commands.run(place, "forget", "t", "id=1", "--lift", "--yes", status=2).stderr
    commands.run(place, "forget", "t", "address=zebra@example.org", "--lift", "--yes")
    assert place.load(HEAD + ZEBRA, name="c.csv").new == 1 and place.api.forget_requests()[0].lifted_at
    assert_sound(place, new_database())


def test_a_file_that_may_have_them_under_a_new_heading_is_not_stored(place):
    place.load(HEAD + ANN + ZEBRA)
    place.api.forget("t", {"mail": "zebra@example.org"})
    renamed = "id,address,street\n" + BEN + ZEBRA
    assert "If one of 'address' is that" in place.load(renamed, name="b.csv").error and gone(place)
    place.declare("{columns: {mail: {source: [mail, address]}}}")
    assert place.load(renamed, name="b.csv").new == 1 and gone(place)


@LONG
@pytest.mark.parametrize("is_reused", [True, False])
def test_their_key_with_another_value_is_a_question(place, new_database, is_reused):
    place.file("intakt.yaml", SHOP)
    place.load(HEAD + ANN + ZEBRA)
    place.load(lines({"id": 10, "customer": 7}), "orders", name="1.jsonl")
    report = place.api.forget("t", [{"mail": "nobody@example.org"}, {"mail": "zebra@example.org"}])
    assert any(each.startswith("nothing is stored of subject 1 in") for each in report.notices)
    later = HEAD + "7,new@example.org,Oak\n"
    assert "run `intakt forget t id=7 --lift`" in place.load(later, name="b.csv").error
    (place.api.lift_forgetting if is_reused else place.api.forget)("t", {"id": 7})
    assert place.load(later + "8,zebra@example.org,Zebra\n", name="b.csv").new == is_reused
    assert place.load(lines({"id": 10, "customer": 7, "n": 1}), "orders", name="3.jsonl").new == is_reused
    assert place.load("order_id,label\n10,new\n", "parcels", name="p.csv").new == is_reused and gone(place)
    assert_sound(place, new_database())


@LONG
def test_a_new_record_of_theirs_stays_out_when_its_values_change(place):
    place.load(HEAD + ANN + ZEBRA, key="id")
    place.api.forget("t", {"mail": "zebra@example.org"})
    assert place.load(HEAD + BEN + "8,zebra@example.org,Zebra\n", name="b.csv").new == 1
    assert "`intakt forget t id=8 --lift`" in place.load(HEAD + "8,zebra@new.org,Zebra\n", name="c.csv").error
    place.api.lift_forgetting("t", {"id": 8})
    assert place.load(HEAD + "8,cy@example.org,Oak\n", name="d.csv").new == 1 and gone(place)


@LONG
def test_what_was_never_read_of_another_datasets_files_loses_them_too(place, new_database):
    place.load(HEAD + ANN + ZEBRA, key="id")
    goods, people = [("sku", "n"), ("a", 1)], [NAMES, (7, "zebra@example.org", "Zebra Lane 7")]
    place.load(xlsx({"Goods": goods, "People": people}), "goods", name="all.xlsx")
    place.load(
        zipped({"a.csv": "sku,n\nb,2\n", "b.csv": HEAD + ZEBRA}), "goods", name="all.zip", options={"member": "a.csv"}
    )
    place.load("Made for zebra@example.org\n\nsku,n\nc,3\nd,4\n", "goods", name="titled.csv")
    place.load("sku,n\ne,5\nf,6\ng,7,zebra@example.org\nh,8\ni,9\n", "goods", name="torn.csv")
    inner = {"a.csv": "sku,n\nj,2\n", "b.zip": zipped({"c.gz": gzip.compress(ZEBRA.encode() * 9)})}
    place.load(zipped(inner), "goods", name="deep.zip", options={"member": "a.csv"})
    place.load(with_metadata(sku=["k"]), "goods", name="a.parquet")
    before = place.rows("select * from goods")
    report = place.api.forget("t", {"mail": "zebra@example.org"})
    assert len(report.files) == 7 and "all.xlsx names the subject" in str(report.notices)
    assert gone(place) and place.rows("select * from goods") == before
    assert_sound(place, new_database())


@LONG
@pytest.mark.parametrize("name", ["csv", "parquet"])
def test_an_ignored_field_of_another_dataset_is_a_doubt(place, name):
    place.file("intakt.yaml", "datasets: {t: {key: [id]}, visits: {ignore: [who]}}")
    place.load(HEAD + ANN + ZEBRA)
    place.load(WRITERS[name](["n", "who"], [(1, "zebra@example.org"), (2, "x")]).data, "visits", name=f"v.{name}")
    with pytest.raises(RemnantsError, match="in 'who' of another record"):
        place.api.forget("t", {"mail": "zebra@example.org"})
    place.api.forget("visits", {"who": "zebra@example.org"})
    assert place.texts("n", dataset="visits") == ["2"] and gone(place)


@LONG
@pytest.mark.parametrize(
    ("declared", "record"),
    [
        ("{key: [id], delete_flag: op}", {"id": 2, "v": "zebra@example.org", "op": True}),
        ("{new_fields: skip, columns: {id: bigint, city: {path: a.city}}}", {"id": 1, "a": {"m": "zebra@example.org"}}),
    ],
)
def test_so_is_any_other_value_that_reached_no_table(place, declared, record):
    place.file("intakt.yaml", f"datasets: {{t: {{key: [id]}}, other: {declared}}}")
    place.load(HEAD + ANN + ZEBRA)
    assert not place.load(lines(record), "other", name="a.jsonl").error
    with pytest.raises(RemnantsError, match=r"a\.jsonl .* of another record"):
        place.api.forget("t", {"mail": "zebra@example.org"})


def test_it_shows_what_it_found_and_asks(place):
    place.load(HEAD + ANN + BEN + ZEBRA, key="id")
    said = commands.run(place, "forget", "t", "id=7", "id=2", status=2).stderr
    assert "2 subjects" in said and "t: 2 current of 2 revisions" in said and "data.csv" in said and "--yes" in said
    assert "backups" in said and len(place.texts("id")) == 3 and not (place.home / "mask.key").exists()
    commands.run(place, "forget", "t", "--from-file", "id", place.file("ids.txt", "\ufeff7\r\n\r\n2\r\n"), "--yes")
    assert place.texts("id") == ["1"] and len(place.api.forget_requests()) == 2


@pytest.mark.parametrize(
    ("subject", "words"),
    [({"id": "seven"}, "is no bigint"), ({"mail": " "}, "is empty"), ({"nam": "x"}, "no column"), ({}, "like id=7")],
)
def test_a_subject_that_names_nobody_is_refused(place, subject, words):
    place.load(HEAD + ZEBRA, key="id")
    with pytest.raises(IntaktError, match=words):
        place.api.forget("t", subject)


@LONG
def test_another_tenants_record_with_that_key_is_another_person(place):
    place.load(HEAD + ZEBRA, key="id", tenant="north")
    place.load(HEAD + "7,south@example.org,Elm\n", tenant="south")
    with pytest.raises(UsageError, match="--tenant: north, south"):
        place.api.forget("t", {"id": 7})
    place.api.forget("t", {"id": 7}, tenant="north")
    place.load(HEAD + "7,south@example.org,Oak\n", tenant="south", name="b.csv")
    assert gone(place) and place.texts("street") == ["Oak"]


def test_a_doubt_is_never_a_success(place):
    place.load(HEAD + ZEBRA + "1,ann@example.org,c/o zebra@example.org\n", key="id")
    place.load(xlsx({"People": [NAMES, [7, "zebra@example.org", "Zebra"]]})[:-40], name="cut.xlsx")
    place.load(HEAD + BEN, name="zebra@example.org.csv")
    with pytest.raises(RemnantsError) as raised:
        place.api.forget("t", {"mail": "zebra@example.org"})
    other, cut, name, stored = raised.value.report.doubts
    assert stored.startswith("t has the subject's value in 'street', from delivery 1")
    assert "'street' of another record, at position 3" in other and "cut.xlsx" in cut and "name of delivery 3" in name
    assert place.texts("id") == ["1", "2"] and "zebra" not in other + cut + name
    arguments = "forget", "t", "mail=zebra@example.org", "--yes", "--remove-unreadable"
    assert "cut.xlsx" not in "".join(commands.objects(place, *arguments, status=1)[0]["doubts"])
    assert len(holding(place, "PK\x03\x04", "Zebra")) == 0


@pytest.mark.parametrize("others", [0, pytest.param(30, marks=LONG)])
def test_their_value_in_any_other_table_or_column_is_a_doubt(place, others):
    place.load(HEAD + ZEBRA + BEN, key="id")
    place.load(HEAD + "3,cy@example.org,c/o Zebra@Example.org\n4,nozebra@example.org,Elm\n", name="b.csv")
    place.load(lines({"sent": {"to": ["zebra@example.org"]}}), "mailings", name="c.jsonl")
    place.load("mail\nno.zebra@example.org\nzebra@example.org.uk\n", "unrelated", name="d.csv")
    subjects = [{"mail": "zebra@example.org"}, *({"mail": f"{n}@example.org"} for n in range(others))]
    foreseen = place.api.forget("t", subjects, dry_run=True).doubts
    with pytest.raises(RemnantsError) as raised:
        place.api.forget("t", subjects)
    found = [each.split(".")[0] for each in raised.value.report.doubts if each.startswith(("t ", "mailings", "unrel"))]
    assert foreseen == raised.value.report.doubts and found == [
        "mailings has the subject's value in 'sent', from delivery 3",
        "t has the subject's value in 'street', from delivery 2",
    ]


@LONG
@pytest.mark.parametrize("kind", ["partial: true", "children: {items: items}"])
def test_a_record_that_another_took_over_with_its_values_stays_and_is_named(place, new_database, kind):
    orders = f"{{key: [id], {kind}, columns: {{customer: {{references: t}}}}}}"
    place.file("intakt.yaml", f"datasets: {{t: {{key: [id]}}, orders: {orders}}}")
    place.load(HEAD + ANN + ZEBRA)
    items = {"items": [{"what": "nails"}]}
    for number, customers in enumerate([(7, 1), (1, 7)]):
        given = {} if number and "partial" in kind else items
        place.load(
            lines(*({"id": 10 + n, "customer": each, **given} for n, each in enumerate(customers))),
            "orders",
            name=f"{number}.jsonl",
        )
    before = reads(
        place, query := f"select * from {'orders where id' if 'partial' in kind else 'items where orders_id'} = 10"
    )
    with pytest.raises(RemnantsError, match="the record 10 of orders was the subject's for a time") as raised:
        place.api.forget("t", {"id": 7})
    staying = ["10"] if "partial" in kind else ["10", "11"]
    assert len(raised.value.report.doubts) == len(staying) and reads(place, query).items() >= before.items()
    assert place.texts("id", dataset="orders") == staying
    assert_sound(place, new_database())
    place.api.forget("orders", [{"id": each} for each in staying])
    assert place.api.forget("t", {"id": 7}).doubts == []


@LONG
def test_a_restored_database_forgets_as_it_catches_up(place, databases):
    place.load(HEAD + ANN + ZEBRA, key="id", mode="snapshot")
    assert place.load(HEAD + ANN + "7,zebra@example.org,Zebra Road\n,x,y\n", name="held.csv").status == "held"
    backup = restored(place, databases)
    place.load(HEAD + ANN + BEN + ZEBRA, name="b.csv")
    place.api.forget("t", {"id": 7})
    report = backup.api.rebuild()
    assert (report.stopped, report.differing) == (None, []) and gone(backup) and backup.api.verify(deep=True).sound
    assert_alike(place, backup)
    assert backup.load(HEAD + ANN + ZEBRA + BEN, name="c.csv").status == "unchanged" and gone(backup)


@pytest.mark.parametrize("key", ["id", None])
def test_only_the_deliveries_that_may_hold_them_are_opened(place, monkeypatch, key):
    for number in range(6):
        rows = f"{number + 20},p{number}@example.org,Elm\n" + ZEBRA * (number in (1, 4)) + ANN * bool(key)
        place.load(HEAD + rows, name=f"{number}.csv", key=key, options={"repeats": "add"})
    opened, real = set(), Archive.open
    monkeypatch.setattr(Archive, "open", lambda archive, sha256: opened.add(sha256) or real(archive, sha256))
    assert len(place.api.forget("t", {"mail": "zebra@example.org"}).files) == len(opened) == 2 and gone(place)


@pytest.mark.parametrize("options", [{}, pytest.param({"member": "*.csv"}, marks=LONG)])
def test_a_binary_file_that_lies_unloaded_in_a_zip_is_a_doubt(place, options):
    letter = b"%PDF-1.7\n" + zlib.compress(b"Dear zebra@example.org, " * 9)
    place.load(HEAD + ANN + ZEBRA, key="id")
    plain = zipped({"a.csv": b"n\n1\n", "notes.zip": zipped({"read.me": b"nothing"})})
    place.api.load(place.file("plain.zip", plain), "plain")
    post = place.file("post.zip", zipped({"b.csv": b"n\n2\n", "letter.pdf": letter}))
    place.api.load(post, "post", options=options)
    with pytest.raises(RemnantsError) as raised:
        place.api.forget("t", {"mail": "zebra@example.org"})
    [doubt] = raised.value.report.doubts
    assert "post.zip" in doubt and "holds letter.pdf" in doubt
    assert place.api.forget("t", {"mail": "zebra@example.org"}, remove_unreadable=True).files == [str(post)]
    assert holding(place, "%PDF") == [] and place.rows("select n from post") == [(2,)]
    assert place.api.verify(deep=True).sound


def test_forgetting_nobody_works_on_a_packed_journal_and_blocks_nothing(place, monkeypatch):
    monkeypatch.setattr(journal_packs, "PACK_ENTRIES", 2)
    for row in (ANN, ZEBRA, BEN):
        place.load(HEAD + row, key="id")
    assert place.execute("select 1 from intakt_ledger.journal_packs")
    assert place.api.forget("t", {"mail": "nobody@example.org"}).files == []
    place.api.forget("t", {"id": 7})
    assert gone(place)


def test_a_mail_address_is_theirs_in_any_capitals_and_among_other_text(place):
    place.load(HEAD + ANN + ZEBRA + "8,ZEBRA@example.org,Zebra Lane 8\n", key="id")
    assert place.api.forget("t", {"mail": "Zebra@Example.org"}).rows == 2
    mails = ["zebra@EXAMPLE.org.", ["zebra@example.org"], {"to": "zebra@example.org"}, "Z <zebra@example.org>", "B@c.d"]
    place.load(lines(*({"id": 10 + n, "mail": each} for n, each in enumerate(mails))), name="b.jsonl")
    assert place.load(HEAD + ANN + ZEBRA, name="c.csv").notices == ["left out 1 row of forgotten subjects"]
    assert "'mail' at position 2" in place.load(HEAD + "1,ann@example.org; zebra@example.org,Elm 1\n").error
    assert place.rows("select id from t") == [(1,), (14,)] and gone(place) and holding(place, "ZEBRA") == []


def test_a_record_with_their_address_beside_its_own_is_a_doubt_and_stays(place):
    others = "2,ben@example.org; zebra@example.org,Elm 2\n3,r&zebra@example.org,Elm 3\n"
    place.load(HEAD + ZEBRA + others, key="id")
    for _ in range(2):
        with pytest.raises(RemnantsError, match="of another record"):
            place.api.forget("t", {"mail": "zebra@example.org"})
    assert place.load(HEAD + ZEBRA + others + ANN, name="b.csv").new == 1  # somebody has chosen to keep it
    assert place.rows("select id from t") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    "name",
    [
        "b.json",
        *(pytest.param(each, marks=LONG) for each in ("b.xlsx", "b.zip", "c.zip", "d.zip", "b.csv", "b.parquet")),
    ],
)
def test_a_later_file_loses_the_unread_parts_that_name_the_subject(place, name):
    place.load(HEAD + ANN + ZEBRA, key="id")
    place.api.forget("t", {"mail": "zebra@example.org"})
    content, options = {
        "b.json": ('{"data": [{"n": 1}], "gone": {"mail": "zebra\\u0040example.org"}}', {"records_path": "data"}),
        "b.csv": ("# exported by zebra@example.org\nn,m\n1,2\n", {}),
        "b.xlsx": (xlsx({"a": [["n"], [1]], "b": [["mail"], ["zebra@example.org"]]}), {"sheet": "a"}),
        "b.zip": (zipped({"a.csv": "n\n1\n", "old.txt": "zebra@example.org".encode("utf-16")}), {"member": "a.csv"}),
        "c.zip": (zipped({"a.csv": "n\n1\n", "letters/zebra@example.org.doc": "Dear customer"}), {}),
        "d.zip": (zipped({"zebra@example.org.csv": "n\n1\n"}), {}),
        "b.parquet": (with_metadata(), {}),
    }[name]
    place.load(content, "other", name=name, options=options)
    cut = {"cut.json": '[{"id": 9, "mail": "zebra@example.org"', "cut.xlsx": xlsx({"a": [NAMES]})[:-60]}
    for file, part in cut.items():
        assert "cannot be read and may have a value of a forgotten subject" in place.load(part, name=file).error
    assert place.rows("select n from other") == [(1,)] and gone(place) and place.api.verify(deep=True).sound
