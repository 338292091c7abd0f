import gzip
import shutil

import pytest

from tests.artists.world import learn, names, page, pages
from tonewheel.device.errors import TonewheelError
from tonewheel.device.similarity.artists import load_share
from tonewheel.sync.artists import importing
from tonewheel.sync.artists.build import update_knowledge
from tonewheel.sync.artists.importing import import_pages
from tonewheel.sync.artists.knowledge import knowledge_file
from tonewheel.sync.artists.pages import search_pages
from tonewheel.sync.artists.store import Page, PageStore

LINE = b'{"artist": "Caf\xc3\xa9", "url": "u", "text": "jazz"}'


def stored(home, name):
    with PageStore(home) as store:
        return store.pages(name)


def import_bytes(home, tmp_path, data):
    (tmp_path / "pages").write_bytes(data)
    return import_pages(home, tmp_path / "pages")


@pytest.mark.parametrize(
    "data",
    [
        LINE,
        gzip.compress(LINE, mtime=0),
        LINE + b",\n",
        b"\xef\xbb\xbf" + LINE + b"\r\n\r\n",
        b"\n" + LINE.replace(b"artist", b"Artist ") + b"\r" + LINE,
    ],
)
def test_files_as_people_save_them(home, tmp_path, data):
    report = import_bytes(home, tmp_path, data)
    assert (report.pages, report.passed_over) == (1, [])
    assert stored(home, "cafe") == [Page("u", "jazz")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"My pages", "not a JSON object"),
        (b"[" * 100_000, "not a JSON object"),
        (b'{"artist": "Various Artists", "text": "x"}', "'artist' must be one name"),
        (b'{"artist": ["A"], "text": "x"}', "'artist' must be text"),
        (b'{"artist": "A", "text": null}', "no 'text'"),
    ],
    ids=range(5),
)
def test_a_bad_line_costs_only_itself(home, tmp_path, line, cause):
    report = import_bytes(home, tmp_path, LINE + b"\n" + line)
    (problem,) = report.passed_over
    assert report.pages == 1
    assert problem.startswith(f"line 2: {cause}")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (LINE.decode().encode("utf-16"), "not UTF-8"),
        (gzip.compress((LINE + b"\n") * 2000, mtime=0)[:-9], "incomplete gzip"),
        (gzip.compress(LINE + b"\n" + b"x" * 6_000_000, mtime=0), "line 2: longer than the limit"),
    ],
    ids=range(4),
)
def test_a_refused_file_leaves_nothing_behind(home, tmp_path, data, cause):
    with pytest.raises(TonewheelError, match=cause):
        import_bytes(home, tmp_path, data)
    assert stored(home, "cafe") == []


@pytest.mark.parametrize("limit", ["MAX_ARTISTS", "MAX_ARTIST_CHARACTERS", "MAX_CHARACTERS"])
def test_too_much_is_refused(home, monkeypatch, limit):
    monkeypatch.setattr(importing, limit, 3)
    with pytest.raises(TonewheelError, match=r"more than (the limit of )?3 "):
        learn(home, pages())


def test_odd_values_and_links(home):
    record = {"artist": 311, "text": "a\0b \ud800", "audio": ["https://a/b.mp3", "javascript:x"]}
    assert learn(home, [record]).named("311")
    assert stored(home, "311")[0].audio == ("https://a/b.mp3",)


def test_texts_under_one_address_are_all_kept_once(home):
    records = [{"artist": "A", "url": url, "text": text} for url in ("u", "") for text in "xy"]
    learn(home, records)
    built = knowledge_file(home).stat().st_ino
    learn(home, records)
    assert [each.text for each in stored(home, "A")] == list("xyxy")
    assert knowledge_file(home).stat().st_ino == built


def test_spellings_are_one_artist_but_namesakes_are_two(home):
    def article(name, scene, title):
        return {**page(name, scene), "url": f"https://en.wikipedia.org/wiki/{title}"}

    knowledge = learn(
        home,
        [
            article("The Owls", "jazz", "The_Owls"),
            article("Owls, The", "jazz", "The_Owls_discography"),
            article("Comet", "reggae", "Comet_(singer)"),
            article("The Comet", "metal", "The_Comet"),
        ],
    )
    assert list(knowledge.share.names) == ["Comet", "The Comet", "The Owls"]
    assert len(knowledge.page_ids(knowledge.named("owls"))) == 2
    assert knowledge.genre(knowledge.named("Comet")) == "reggae"
    assert knowledge.genre(knowledge.named("the comet")) == "metal"
    assert knowledge.share.row("comet") is None


def test_fetching_never_replaces_an_imported_page(home, tmp_path):
    import_bytes(home, tmp_path, LINE)
    with PageStore(home, write=True) as store:
        store.replace_pages("Café", "search", [Page("u", "other"), Page("old", "x")])
        store.replace_pages("Café", "search", [Page("new", "y")])
    assert stored(home, "Café") == [Page("u", "jazz"), Page("new", "y")]


def test_a_replaced_page_leaves_the_index(home):
    learn(home, [*pages(), page("Moth", "jazz", "They love walruses.")])
    knowledge = learn(home, [page("Moth", "jazz", "They love penguins.")])
    assert search_pages(home, knowledge, "walruses") == []
    assert names(search_pages(home, knowledge, "penguins")) == ["Moth"]


def test_all_that_is_derived_comes_back(home):
    learn(home, [page("Moth", "jazz", "They love walruses.")])
    shutil.rmtree(home.derived)
    home.derived.mkdir()
    (home.derived / "page-index.db").write_bytes(b"damaged" * 1000)
    assert names(search_pages(home, update_knowledge(home), "walruses")) == ["Moth"]


def test_the_pages_are_backed_up(home):
    learn(home, pages())
    shutil.copy(home.backups / "pages.db", home.kept / "pages.db")
    assert len(stored(home, "Cold Relay")) == 1


def test_forgetting_the_last_artist_leaves_no_knowledge(home):
    learn(home, pages()[:1])
    with PageStore(home, write=True) as store:
        assert store.forget("iron vulture")
    assert update_knowledge(home) is None
    assert load_share(home) is None
