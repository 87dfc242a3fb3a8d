import pytest
from support.batching import BY_CLOCK, BY_TIME, BY_VALUE, MANUAL, OFF, at

# For each form: its settings, the values of `b` that lead to the first and the second batch, and their ids.
FORMS = {
    "time": (BY_TIME, [at(1), at(7)], [at(0), at(5)]),
    "value": (BY_VALUE, ["z", "a"], ["z", "a"]),
    "clock": (BY_CLOCK, ["x", "x"], ["2030-06-01T12:00:00Z", "2030-06-01T12:01:00Z"]),
}


@pytest.mark.parametrize(("mode", "wait"), [({}, 70), (MANUAL, 100), (OFF, None)], ids=["dynamic", "manual", "off"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.long
def test_each_form_of_id_under_each_mode(t, form, mode, wait):
    settings, (one, two), (first, second) = FORMS[form]
    t.declare(settings, mode, key="id")
    t.load(f"1,{one},a")
    assert (t.tick(30), t.open(), t.records()) == (0, [first], {1: first})
    t.load(f"2,{one},a")
    t.advance(40)
    t.load(f"3,{two},a")
    assert (t.closed(), t.open()) == ({first: "successor"}, [second])

    # By the clock a new record cannot be late, but a change to a closed one can.
    report = t.load(f"1,{one},changed", f"4,{one},a")
    assert (t.late(), report.changed) == ([1] if form == "clock" else [1, 4], 0)
    assert t.place.rows("select id, v from t where _batch = '" + first + "'") == [(1, "a"), (2, "a")]

    assert t.tick((wait or 10**7) - 1) == 0
    assert t.tick(1) == (wait is not None)
    if wait:
        assert t.closed()[second] == "timeout" and t.place.api.log()[0].kind == "close"
        assert t.load(f"3,{two},changed").skipped == 1
    else:
        assert "is off" in t.stalled()
        assert t.load(f"3,{two},changed").changed == 1
    t.check_replay()


def test_a_delivery_is_put_in_time_order_but_values_are_taken_as_they_come(t):
    t.declare(BY_TIME, key="id")
    report = t.load(f"1,{at(12)},a", f"2,{at(3)},later", f"3,{at(6)},a", f"2,{at(2)},earlier")
    assert (report.superseded, t.late(), t.open()) == (1, [], [at(10)])
    assert t.place.rows("select v from t where id = 2") == [("later",)]
    t.check_replay()
    t.place.api.drop_dataset("t")
    t.declare(BY_VALUE)
    t.load("1,a,x", "2,b,x", "3,a,x", "4,a,x", "5,b,x", "6,,x", "7,c,x", "8,b,x")
    assert (t.records(), t.late(), t.open()) == ({1: "a", 2: "b", 5: "b", 7: "c"}, [3, 4, 8], ["c"])
    assert t.place.api.verify(deep=True).sound


def test_the_reorder_window_keeps_a_batch_open_after_a_later_one_begins(t):
    t.declare(BY_TIME, OFF, batch_reorder_window_sec=30)
    t.load(f"1,{at(1)},a", f"2,{at(6)},a")
    assert t.tick(29) == 0
    t.load(f"3,{at(4)},a")
    assert t.tick(1) == 1
    t.load(f"4,{at(4)},a")
    assert (t.records(), t.late(), t.closed()) == ({1: at(0), 2: at(5), 3: at(0)}, [4], {at(0): "successor"})
    t.check_replay()


def test_the_dynamic_wait_starts_as_the_manual_one_and_does_not_grow_by_itself(t):
    t.declare(BY_VALUE, batch_close_timeout_sec=50)
    t.load("1,a,x", "2,b,x")  # `a` never stood open, so it teaches nothing
    for following in "cd":
        assert (t.tick(49), t.tick(1)) == (0, 1)
        t.load(f"3,{following},x")
    # A late record shows how long its batch should have stayed open.
    assert (t.tick(50), t.tick(30), t.load("4,d,x").skipped) == (1, 0, 1)
    t.load("5,e,x")
    assert (t.tick(79), t.tick(1)) == (0, 1)
    t.check_replay()


def test_a_window_that_is_still_running_is_not_cut_short(t):
    t.declare(BY_TIME, batch_close_timeout_sec=1)
    t.load("1,2030-06-01T12:00:00Z,x")
    assert (t.tick(299), t.stalled(), t.tick(1)) == (0, None, 1)
    t.place.api.drop_dataset("t")
    t.declare(BY_CLOCK, MANUAL, batch_close_timeout_sec=1)
    t.load("1,x,x")
    assert (t.tick(59), t.tick(1)) == (0, 1)


@pytest.mark.parametrize("wrong", ["2999-01-01T00:00:00Z", "2030-06-01T20:00:00Z"])
def test_one_time_in_the_future_does_not_make_the_rest_late(t, wrong):
    t.declare(BY_TIME, OFF)
    t.load(f"1,{at(1)},x", f"2,{wrong},x")
    assert (at(0) in t.open()) == wrong.startswith("2999")
    t.load(f"3,{at(6)},x")
    t.load(f"4,{at(7)},x")
    t.load(f"5,{at(11)},x")
    assert (t.late(), t.open(), list(t.closed())) == ([], [at(10), wrong], [at(0), at(5)])
    t.place.api.close_batch("t", wrong)
    assert t.closed()[wrong] == "command"
    t.check_replay()


@pytest.mark.parametrize("form", FORMS)
def test_time_closes_nothing_while_its_records_wait_in_the_queue(t, form):
    settings, (one, _), (first, _) = FORMS[form]
    t.declare(settings, MANUAL)
    t.load(f"1,{one},x")
    job = t.load(f"2,{one},x", queue=True, feed="other").job
    assert t.tick(1000) == 0 and f"job {job} of the feed other is queued" in t.stalled()
    t.place.api.work(drain=True)
    assert (t.records(), t.tick(100)) == ({1: first, 2: first}, 1)


def test_a_clock_batch_that_was_closed_by_hand_passes_its_records_on(t):
    t.declare(BY_CLOCK)
    t.load("1,x,x")
    t.place.api.close_batch("t", "2030-06-01T12:00:00Z")
    t.load("2,x,x")
    assert t.records() == {1: "2030-06-01T12:00:00Z", 2: "2030-06-01T12:01:00Z"}
