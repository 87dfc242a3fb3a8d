"""Maps, pipelines' graphs, and what a pipeline's page says of its runs."""

import json
import random
import re
from itertools import combinations, pairwise
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from support.browser import open_page
from support.piping import SITES
from support.place import Place, wait_until
from support.provider import running_provider
from support.server import serving

from intakt import PipelineError
from intakt.demo import roads
from intakt.server.console import graphs

MARKUP = "<img src=x onerror=alert(1)>"
WAYS = "/datasets/roads.lums_ways/map"
SCRIPTS = {
    "SLOW": "select 1 as n from pg_advisory_xact_lock_shared(7)",
    "HELD": "select site, case when name = 'Bell' then 'odd' end as _skip, 'name' as _field from raw",
    "GONE": "table raw",
}


def track(path):
    """Points along a path of M, C and H."""
    points = []
    for move, listed in re.findall(r"([MCH])([^MCH]+)", path):
        numbers = [int(each) for each in listed.split()]
        if move == "M":
            points.append(tuple(numbers))
            continue
        start = points[-1]
        end = (numbers[0], start[1])
        controls = [start, *zip(numbers[::2], numbers[1::2], strict=True)] if move == "C" else [start, start, end, end]
        for t in (n / 16 for n in range(1, 17)):
            weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3)
            points.append(tuple(sum(w * c[axis] for w, c in zip(weights, controls, strict=True)) for axis in (0, 1)))
    return points


@pytest.mark.parametrize("seed", range(25))
def test_an_edge_touches_only_its_own_two_steps(seed):
    chance, needs = random.Random(seed), {}
    for number in range(1 + seed // 2):
        needs[f"s{number}"] = chance.sample(list(needs), min(len(needs), chance.randint(0, 3)))
    graph = graphs.laid_out(needs)
    wide, tall = graph.step_width, graph.step_height
    assert sorted((edge.start, edge.end) for edge in graph.edges) == sorted((a, b) for b in needs for a in needs[b])
    assert all(0 <= x <= graph.width - wide and 0 <= y <= graph.height - tall for x, y in graph.places.values())
    assert all(abs(a - c) > wide or abs(b - d) > tall for (a, b), (c, d) in combinations(graph.places.values(), 2))
    for edge in graph.edges:
        first, *between, last = points = track(edge.path)
        (left, top), (right, bottom) = graph.places[edge.start], graph.places[edge.end]
        assert first[0] == left + wide and top < first[1] < top + tall
        assert last[0] + graphs.ARROW_LENGTH == right and bottom < last[1] < bottom + tall
        assert all(a[0] < b[0] and 0 < b[1] < graph.height for a, b in pairwise(points))
        for x, y in between:
            assert not any(a <= x <= a + wide and b - 5 <= y <= b + tall + 5 for a, b in graph.places.values()), edge


def test_edges_that_need_not_cross_do_not():
    places = graphs.laid_out({"a": [], "b": [], "c": ["b"], "d": ["a"]}).places
    assert (places["a"][1], places["b"][1]) == (places["d"][1], places["c"][1])


@pytest.fixture(scope="module")
def site(new_database, tmp_path_factory):
    """Two organisations' farms, each with the demo's motorway. The hill has more signs, and three more pipelines."""
    place = Place(tmp_path_factory.mktemp("maps"), new_database())
    pipelines = {name: settings | {"tenant": "hill"} for name, settings in roads.settings().items()}
    pipelines |= {f"MOOR_{name}": settings | {"tenant": "moor"} for name, settings in roads.settings().items()}
    for name, script in SCRIPTS.items():
        place.file(f"{name}.sql", script)
        raw = {"source": {"type": "file", "path": "sites.csv"}}
        steps = {"raw": raw, "clean": {"needs": ["raw"], "sql": f"{name}.sql", "into": name.lower()}}
        pipelines[name] = {"tenant": "hill", "steps": steps}
    place.file("sites.csv", SITES)
    place.file("intakt.yaml", json.dumps({"pipelines": pipelines}))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(place.folder)
        for tenant, organisation, person in (("hill", "north", "owner"), ("moor", "south", "rival")):
            place.api.set_owner(tenant, organisation)
            place.api.grant(f"{person}@farm.test", ["records.read", "jobs.operate"], organisation=organisation)
        place.api.grant("operator@farm.test", "staff")
        roads.fill(place.api, place.folder)
        for name in roads.settings():
            place.api.run_pipeline(f"MOOR_{name}")
        signs = (place.folder / "signs.csv").read_text()
        beside_first = signs.splitlines()[1].replace("S1001", "S1001b")
        place.file("signs.csv", f"{signs}\n{beside_first}\n{MARKUP},L1000,,\n")
        for name in ("SIGNS", "LUMS"):
            place.api.run_pipeline(name)
        plan = f'id,name,wkt\n1,{MARKUP},"LINESTRING (9000 500, 1000 500)"\n3,,"POINT (5000 3000)"\n4,nowhere,\n'
        place.load(plan + '2,yard,"POLYGON ((1000 900, 3000 900, 3000 2000, 1000 900))"\n', "plan", key="id")
        with running_provider(tmp_path_factory.mktemp("provider")) as provider, serving(place, provider) as served:
            yield SimpleNamespace(place=place, served=served)
    place.close()


@pytest.fixture
def visit(browser, site):
    """Opens an address as that person. The page may ask no other host for anything."""
    url, asked = site.served.url, []
    with open_page(browser, base_url=url) as page:
        page.on("request", lambda request: asked.append(request.url))
        page.on("dialog", lambda dialog: pytest.fail(dialog.message))

        def visit(login, address):
            token = site.served.signed_in(login).headers["Authorization"].split()[1]
            page.context.add_cookies([{"name": "intakt_session", "value": token, "url": url}])
            assert page.goto(address).status == 200
            return page

        yield visit
    assert all(each.startswith(url) for each in asked)


def in_legend(page, name):
    return page.locator("#map-groups button").filter(has=page.get_by_text(name, exact=True))


def boxes(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")


def state(page):
    return page.locator("h1 .badge")


@pytest.mark.long
def test_a_selected_sign_lights_up_with_its_ways_and_back_returns_to_it(site, visit):
    page = visit("owner", WAYS)
    expect(page.locator(".shape.line")).to_have_count(48)
    query = "select way_id from roads.lums_ways where sign = 'S1001' and _tenant = 'hill' order by 1"
    ways = [f"way {id_}" for (id_,) in site.place.rows(query)]
    page.locator(".tag").get_by_text("S1001, S1001b").click()
    expect(page.locator("#map-selection a")).to_have_text(ways)
    expect(page.locator(".shape.line.lit")).to_have_count(len(ways))
    expect(page.locator(".shape.point.lit")).to_have_count(1)
    expect(in_legend(page, "S1001, S1001b")).to_have_attribute("aria-pressed", "true")
    page.locator("#map-selection a").first.click()
    expect(page).to_have_url(re.compile(rf"/record\?key=hill&key={ways[0].split()[1]}$"))
    page.go_back()
    expect(page.locator(".shape.line.lit")).to_have_count(len(ways))
    page.keyboard.press("Escape")
    expect(page.locator(".lit")).to_have_count(0)


@pytest.mark.long
def test_signs_with_no_way_are_shown_with_their_reasons_to_their_own_organisation(visit):
    page = visit("owner", WAYS)
    expect(page.locator("#map-groups button:has(.unmapped) .name")).to_have_text([MARKUP, "S9"])
    expect(page.locator(".shape.unmapped")).to_have_count(1)
    in_legend(page, MARKUP).click()
    expect(page.locator("#map-selection")).to_contain_text("it has no position")
    in_legend(page, "S9").click()
    expect(page.locator("#map-selection")).to_contain_text("there is no link L9")
    page.get_by_role("link", name="sign S9").click()
    expect(page.locator("main")).to_contain_text("L9")

    expect(visit("rival", WAYS).locator("#map-groups button:has(.unmapped) .name")).to_have_text(["S9"])
    expect(visit("operator", WAYS).locator("#map-groups button:has(.unmapped)")).to_have_count(3)
    expect(in_legend(page, "S1017")).to_have_count(2)
    expect(visit("owner", WAYS + "?column=way_id&value=0").locator(".shape")).to_have_class(re.compile("unmapped"))
    # At the write of the first mapping, the hill had no sign without a position.
    expect(visit("owner", WAYS + "?at=4").locator("#map-groups button:has(.unmapped) .name")).to_have_text(["S9"])


@pytest.mark.long
def test_the_map_pans_and_zooms_and_its_labels_never_overlap(visit):
    page = visit("owner", WAYS)
    scale = page.locator(".leaflet-control-scale-line")
    far = scale.inner_text()
    tags = boxes(page, ".tag")
    assert len(tags) > 6
    for a, b in combinations(tags, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
    in_legend(page, "S9").click()
    expect(scale).not_to_have_text(far)
    (before,) = boxes(page, ".shape.unmapped")
    page.locator("#map").press("ArrowRight")
    wait_until(lambda: boxes(page, ".shape.unmapped")[0]["x"] < before["x"] - 70, "the map to move")
    page.set_viewport_size({"width": 360, "height": 740})
    wait_until(lambda: page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page to fit")


@pytest.mark.long
def test_a_line_has_an_arrow_an_area_has_none_and_text_stays_text(visit):
    page = visit("operator", "/datasets/plan/map")
    expect(page.locator(".tag")).to_have_text(["3", f"1 · {MARKUP[:23]}…", "2 · yard"])
    (angle,) = page.locator(".arrow span").evaluate_all("all => all.map(each => parseFloat(each.style.rotate))")
    assert abs(angle) == pytest.approx(3.14, abs=0.01)  # westwards
    expect(page.locator("figcaption")).to_contain_text("Not drawn: 1 record with no position")
    page.get_by_label("Find on the map").fill("YARD")
    expect(page.locator("#map-groups li:visible")).to_have_text(["2 · yard"])
    expect(page.locator("main img")).to_have_count(0)


@pytest.mark.long
def test_cancel_ends_only_the_run_that_its_page_shows(site, visit):
    session = site.place.session()
    session.execute("select pg_advisory_lock(7)")
    page = visit("owner", "/pipelines/SLOW")
    page.get_by_role("button", name="Run now").dblclick()
    expect(state(page)).to_have_text("running")
    colleague = site.served.signed_in("operator")
    assert "no second one was started" in colleague.post("/pipelines/SLOW/run", follow_redirects=True).text
    (first,) = site.place.api.pipeline_runs("SLOW")
    page.get_by_role("button", name=f"Cancel run {first.id}").dblclick()
    expect(state(page)).to_have_text("cancelled")

    page.get_by_role("button", name="Run now").click()
    expect(state(page)).to_have_text("running")
    late = colleague.post(f"/pipelines/SLOW/cancel?run={first.id}")
    assert late.status_code == 303 and site.place.api.pipeline_runs("SLOW")[0].state == "running"
    session.execute("select pg_advisory_unlock(7)")
    expect(state(page)).to_have_text("written")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)


@pytest.mark.long
def test_a_forced_run_shows_as_written_with_its_skips(site, visit):
    site.place.file("sites.csv", SITES + "5,Eve,x,y\n")
    with pytest.raises(PipelineError, match="is held") as held:
        site.place.api.run_pipeline("HELD")
    site.place.file("sites.csv", SITES)
    page = visit("owner", "/pipelines/HELD")
    expect(page.locator(".notice.warn")).to_contain_text("force its job")
    expect(page.get_by_role("link", name="Go to its job")).to_have_attribute("href", f"/jobs/{held.value.run.job}")
    site.place.api.retry_job(held.value.run.job, force=True)
    page.reload()
    expect(state(page)).to_have_text("written")
    expect(page.locator(".graph g.done")).to_have_count(2)
    expect(page.locator(".graph path[marker-end]")).to_have_text(["clean needs raw"])
    for label in ("Targets", "Runs"):
        expect(page.get_by_label(label, exact=True).locator("[data-name^=Skipped]")).to_have_text(["1", "1"])


@pytest.mark.long
def test_a_pipelines_feed_fails_with_a_run_that_fetched_nothing(site, visit):
    signs = site.place.folder / "signs.csv"
    aside = signs.rename(signs.with_suffix(".aside"))
    try:
        with pytest.raises(PipelineError):
            site.place.api.run_pipeline("SIGNS")
    finally:
        aside.rename(signs)
    needs = visit("operator", "/overview").get_by_role("region", name="Needs a person")
    expect(needs.get_by_role("link", name="SIGNS")).to_have_text(["The last run of SIGNS: failed"])
    page = visit("owner", "/farm?tenant=hill")
    page.get_by_role("link", name="pipeline:SIGNS").click()
    expect(state(page)).to_have_text("failing")
    feed = page.url
    page.get_by_role("link", name="SIGNS", exact=True).click()
    expect(page.locator(".graph g").last).to_contain_text("not run")
    page.get_by_role("button", name="Run now").click()
    expect(state(page)).to_have_text("unchanged")
    page.goto(feed)
    expect(state(page)).to_have_text("ok")


@pytest.mark.long
def test_a_missing_script_breaks_only_its_own_pipeline(site, visit):
    (site.place.folder / "GONE.sql").unlink()
    try:
        page = visit("operator", "/overview")
        page.get_by_role("link", name="GONE cannot run").click()
        expect(state(page)).to_have_text("broken")
        expect(page.locator(".notice.bad")).to_contain_text("GONE.sql cannot be read")
        expect(page.get_by_role("button", name="Run now")).to_have_count(0)
        expect(visit("owner", "/pipelines").locator("tr", has_text="GONE")).to_contain_text("Tell the staff")
        assert "GONE.sql" not in page.content() + visit("owner", "/pipelines/GONE").content()
        assert "GONE" not in visit("rival", "/pipelines").content()
        visit("owner", "/pipelines/LINKS").get_by_role("button", name="Run now").click()
        expect(state(page)).to_have_text("unchanged")
    finally:
        site.place.file("GONE.sql", SCRIPTS["GONE"])
