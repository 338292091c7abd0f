"""The artists' pages: what they claim, and that their pictures can be read."""

import itertools

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tests.artists.world import learn, page
from tests.support import needs
from tests.web.world import track_named
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.sync.artists.build import update_knowledge
from tonewheel.sync.artists.dictionary import GENRES
from tonewheel.sync.artists.importing import import_pages
from tonewheel.sync.artists.knowledge import knowledge_file
from tonewheel.sync.web import artists, graphs
from tonewheel.sync.web.app import web_pages
from tonewheel.sync.web.collection import HomeCache

# Each label's corners on the screen, with the type's size, in the order of the page.
LABELS = """() => [...document.querySelectorAll("#graph text")].map((text) => {
    const { x, y, width, height } = text.getBBox(), turn = text.getScreenCTM();
    const size = parseFloat(getComputedStyle(text).fontSize), middle = y + height / 2;
    const corners = [[x, -1], [x + width, -1], [x + width, 1], [x, 1]].map(([across, side]) =>
        new DOMPoint(across, middle + side * size / 2).matrixTransform(turn));
    return [corners.map((point) => [point.x, point.y]), size * Math.hypot(turn.a, turn.b)];
})"""


@pytest.fixture(scope="module")
def wikipedia(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("wikipedia"))
    import_pages(home, needs.shared("artists/pages.jsonl.gz"))
    update_knowledge(home)
    return HomeCache(home)


def collisions(boxes):
    """Count the pairs of rectangles, given by their corners, that no side's direction separates."""
    sides = np.diff(boxes[:, :3], axis=1)
    along = np.einsum("isd,jcd->ijsc", sides, boxes)
    own = np.einsum("iisc->isc", along)[:, None]
    apart = ((along.min(3) >= own.max(3)) | (along.max(3) <= own.min(3))).any(2)
    return int(np.triu(~(apart | apart.T), 1).sum())


def label_box(node, half_size):
    at = complex(node["x"], node["y"]) * half_size
    width, font = node["width"], node["font"]
    box = np.array([0, width, width + 1j * font, 1j * font]) - 0.5j * font
    if node["role"] == "leaf":
        box = at + (box + 13) * at / abs(at)
    else:
        box += at - width / 2 + 1j * (node["radius"] + 0.7 * font)
    return np.c_[box.real, box.imag]


def test_every_graph_is_inside_joined_and_free_of_collisions(wikipedia, monkeypatch):
    names = list(wikipedia.knowledge.share.names)
    # Each artist is in dozens of graphs, and looking it up for each takes a third of the time.
    records = dict(zip(names, wikipedia.artist_records(names), strict=True))
    monkeypatch.setattr(wikipedia, "artist_records", lambda shown: [records[n] for n in shown])
    views = itertools.product((graphs.network, graphs.fans), names)
    for view, subject in [*views, *((graphs.ring, count) for count in range(1, 9))]:
        graph = view(wikipedia, subject)
        nodes, size = graph["nodes"], graph["half_size"]
        boxes = np.array([label_box(node, size) for node in nodes])
        assert all(node["label"] for node in nodes), subject
        assert (abs(boxes).max() <= size, collisions(boxes)) == (True, 0), subject
        ends = np.array([(edge["source"], edge["target"]) for edge in graph["edges"]]).T
        links = coo_array((np.ones(ends.shape[1]), ends), shape=(len(nodes),) * 2)
        assert view is graphs.ring or connected_components(links, directed=False)[0] == 1, subject


@pytest.mark.parametrize("width", [360, 1280])
def test_a_browser_draws_the_labels_apart_and_large_enough(wikipedia, browser, width):
    views = [f"artist/{view}?name=Bill Evans" for view in ("network", "fans", "sunburst")]
    with web_pages(wikipedia.home) as url, browser.new_page() as tab:
        tab.set_viewport_size({"width": width, "height": 700})
        for path in [*views, "genres?neighbours=8"]:
            tab.goto(url + path)
            boxes, sizes = zip(*tab.evaluate(LABELS), strict=True)
            assert (collisions(np.array(boxes)), round(min(sizes)) >= 12) == (0, True), path


@pytest.mark.parametrize("width", [960, 1024, 1180])
def test_a_picture_is_whole_in_a_window_that_has_room_for_it(wikipedia, browser, width):
    with web_pages(wikipedia.home) as url, browser.new_page() as tab:
        tab.set_viewport_size({"width": width, "height": 768})
        for path in ("artist/network?name=Robert Palmer", "genres"):
            tab.goto(url + path)
            assert tab.evaluate("graph.scrollWidth - graph.clientWidth") == 0, path


def test_genres_differ_in_colour():
    colours = [graphs.colour(genre)[6:-1].split() for genre in GENRES]
    light, chroma, hue = np.array(colours, float).T
    points = np.c_[light, chroma * np.cos(np.radians(hue)), chroma * np.sin(np.radians(hue))]
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(points, 2)) > 0.1


def test_a_sunburst_lists_and_marks_all_that_it_counts(wikipedia):
    whole = artists.sunburst(wikipedia, "Nirvana", [])
    starts = range(0, whole["count"], 50)
    listed = [artists.sunburst(wikipedia, "Nirvana", [], skip)["sources"] for skip in starts]
    assert sum(map(len, listed)) == whole["count"] > 50
    for arc in [arc for arc in whole["arcs"] if len(arc["terms"]) == 2]:
        sources = artists.sunburst(wikipedia, "Nirvana", arc["terms"])["sources"]
        assert len(sources) == arc["count"]
        assert all(len({text for text, marked in s["pieces"] if marked}) >= 2 for s in sources)


def test_a_title_may_hold_a_slash(wikipedia):
    assert artists.artist_page(wikipedia, "AC/DC")["sources"][0]["title"] == "AC/DC"


def test_without_knowledge_the_library_s_artists_are_listed(full, client):
    knowledge_file(full).unlink()
    assert "Iron Vulture" in [each["name"] for each in client.get("/api/artists").json["artists"]]
    assert b"Iron Vulture" in client.get("/artists").data


def test_sliders_far_from_the_artist_overrule_its_sound(client):
    topics = client.get("/api/artists?name=Zion Harbour").json["topics"]
    query = {"name": "Iron Vulture", "topic": [topic["weight"] for topic in topics]}
    listed = client.get("/api/artists", query_string=query).json["artists"]
    assert [each["genre"] for each in listed[:3]] == ["reggae"] * 3


def test_a_namesake_s_page_is_not_the_library_s_artist_s(full, client):
    learn(full, [page("The Sampler", "jazz")])
    ours, theirs = (client.get(f"/api/artist?name={n}").json for n in ("Sampler", "The Sampler"))
    assert (ours["known"], ours["track_count"] > 0) == (False, True)
    assert (theirs["genre"], theirs["track_count"]) == ("jazz", 0)


def test_discoveries_come_with_their_reason(full, client):
    assert b"nobody to suggest" in client.get("/discover").data
    with History(full, write=True) as history:
        history.record(track_named(full, "reggae song 00").id, "like")
    first = client.get("/api/discover").json["artists"][0]
    assert (first["name"], first["because"]) == ("Mango Prophets", ["Zion Harbour"])
    assert b"because you like Zion Harbour" in client.get("/discover").data


def test_a_long_list_links_to_the_pages_on_each_side(client, monkeypatch):
    monkeypatch.setattr("tonewheel.sync.web.artists._SOURCES_LISTED", 1)
    html = client.get("/artist/sunburst?name=Zion Harbour&skip=1&layer=audio").text
    assert 'skip=0&amp;name=Zion+Harbour&amp;layer=audio">Previous' in html
