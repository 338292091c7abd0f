import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.artists.world import BANDS, SCENES, learn, names, page, pages, write_pages
from tests.support.commands import TONEWHEEL_SYNC, records, run
from tonewheel.device.home import Home
from tonewheel.device.similarity.model import unit
from tonewheel.sync.artists.build import update_knowledge
from tonewheel.sync.artists.neighbours import nearest
from tonewheel.sync.artists.pages import pages_of, search_pages
from tonewheel.sync.artists.passages import Passages
from tonewheel.sync.artists.reading import Matrix
from tonewheel.sync.artists.similarity import by_noise, ltc
from tonewheel.sync.artists.store import Facts, Member, Page, PageStore
from tonewheel.sync.artists.tokens import PhraseFinder, Tokens, Vocabulary


@pytest.fixture(scope="module")
def known_home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("known"))
    learn(home, pages())
    return home


@pytest.fixture(scope="module")
def knowledge(known_home):
    return update_knowledge(known_home)


def sync(home, *arguments):
    return records("--home", home.path, *arguments, program=TONEWHEEL_SYNC)


@pytest.mark.parametrize("setting", ["", 'weighting = "pages"', "dictionary = true"])
def test_a_band_is_most_like_its_scene(home, setting):
    home.path.mkdir()
    home.settings_file.write_text(f"[artists]\n{setting}")
    knowledge = learn(home, pages())
    for bands in BANDS.values():
        for band in bands:
            assert {band, *names(knowledge.similar(knowledge.named(band), 3))} == set(bands)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_handful_of_artists(home, count):
    knowledge = learn(home, pages()[:count])
    artist = knowledge.named("Iron Vulture")
    assert len(knowledge.similar(artist)) == count - 1
    assert knowledge.genre(artist) == "metal"
    assert {term.text for term in knowledge.terms(artist)} == set(SCENES["metal"][:3])
    assert sum(knowledge.topic_weights(artist)) == pytest.approx(1, abs=0.01)


def test_a_long_list_goes_on_past_the_stored_neighbours(home):
    knowledge = learn(home, [page(f"Band {n}", list(SCENES)[n % 4]) for n in range(70)])
    short, long = (knowledge.similar(knowledge.artist(0), n) for n in (50, 100))
    assert long[:50] == short
    assert len(set(names(long))) == 69


def test_profiles_follow_their_formulas():
    counts = Matrix(np.array([[4, 1], [0, 1], [0, 2]], np.float32))
    plain = np.array([3 * np.log(4), np.log(4 / 3)])
    noisy = np.array([3 * 2, 2 - 1.5])
    for weigh, expected in [(ltc, plain), (by_noise, noisy)]:
        assert weigh(counts).toarray()[0] == pytest.approx(expected / np.linalg.norm(expected))


def test_genres_and_prototypes(knowledge):
    assert knowledge.genres() == dict.fromkeys(BANDS, 4)
    for genre, bands in BANDS.items():
        (best, score), (_, second) = knowledge.prototypes(genre, 2)
        assert (best.name, score, second) == (bands[0], 1, 0)
        assert set(names(knowledge.cooccurring(best))) == set(bands[1:])


@pytest.mark.parametrize("name", ["Heart", "heart"])
def test_an_everyday_word_is_no_prototype(home, name):
    more = 'Heart of Stone, "Heart" and My Heart were hits, played with heart. Their best is Heart.'
    talk = [{**each, "text": f"{each['text']} {more}"} for each in pages()]
    knowledge = learn(home, [*talk, page(name, "metal")])
    assert names(knowledge.prototypes("metal", 1)) == ["Iron Vulture"]
    assert knowledge.prototypicality(knowledge.named("Heart")) < 0.1


def test_titles_and_everyday_uses_are_no_terms(home):
    more = (
        "They left the country for a house near the Blues Hall of Fame, and played Hip-hop riffs."
    )
    knowledge = learn(home, [page("Moth", "jazz", more.replace("Hip", "hip"))])
    terms = {term.text for term in knowledge.terms(knowledge.artist(0))}
    assert terms == {"hard bop", "jazz", "saxophone", "hip hop", "riff"}


@pytest.mark.parametrize(
    ("sentence", "term", "describes"),
    [
        ("Their music drew screaming fans.", "screaming", False),
        ("They ran off screaming.", "screaming", False),
        ("They have screaming vocals.", "screaming", True),
        ("They led a new wave of bands.", "new wave", False),
        ("They play new wave.", "new wave", True),
        ("They are credited for ending the popularity of hair metal.", "glam metal", False),
        ("Unlike most disco, it is slow.", "disco", False),
        ("That was the end. Their disco is slow.", "disco", True),
        ("The owner was angry about the rent.", "angry", False),
        ("The ship struck the rock.", "rock", False),
        ("She sold her soul to a label.", "soul", False),
        ("She acted in a soap opera.", "opera", False),
        ("He was a sheet metal worker.", "metal", False),
        ("They joined the soul scene.", "soul", True),
        ("They lead the soul and folk charts.", "soul", True),
        ("Her rap career began in May.", "rap", True),
        ("His political career ended his music.", "political", False),
        ("Instead, they pursued a pub rock sound.", "pub rock", True),
        ("They play it instead of pub rock.", "pub rock", False),
        ("By the end of 1979 they played ska.", "ska", True),
        ("It was the end of the ska era.", "ska", False),
        ("They made more than twenty ska albums.", "ska", True),
        ("They play it rather than the usual ska.", "ska", False),
    ],
)
def test_a_term_in_another_sense_describes_nothing(home, sentence, term, describes):
    knowledge = learn(home, [page("Moth", "jazz", sentence)])
    assert bool(knowledge.with_term(term)) == describes


def test_a_page_that_says_nothing_gives_nothing(home):
    many = [page(f"Band {n}", list(SCENES)[n % 4], "Nothing much is here.") for n in range(44)]
    knowledge = learn(home, [*many, {"artist": "Moth", "text": "Nothing much here."}])
    moth = knowledge.named("Moth")
    assert (knowledge.genre(moth), knowledge.terms(moth), knowledge.similar(moth)) == (None, [], [])


def test_searching_only_near_cells_finds_the_exact_neighbours():
    chance = np.random.default_rng(0)
    centres = chance.normal(size=(30, 24))
    vectors = unit(centres[np.arange(1500) % 30] + chance.normal(size=(1500, 24)) / 2)
    vectors[7] = 0
    links = Matrix((1500, 1500), dtype=np.float32)
    (exact, _), (rough, _) = nearest(vectors, links, 10), nearest(vectors, links, 10, 25, 8)
    assert np.mean([len({*a} & {*b}) for a, b in zip(exact, rough, strict=True)]) > 9.5
    assert set(rough[7]) == {-1} and 7 not in rough
    assert not (rough == np.arange(1500)[:, None]).any()


@given(st.lists(st.sampled_from(["punk", "hair metal", "Bo Ray", "é—&", "word " * 70, "\n", "."])))
def test_an_excerpt_marks_every_chosen_term(words):
    text = " ".join(["So punk", *words, "and hair metal, said Bo Ray"])
    found = Passages([text], "Moth", ["punk", "glam metal"], ["Bo Ray"])
    for pieces in found.excerpt(0, ["glam metal", "punk", "Bo Ray"]):
        assert {text for text, is_match in pieces if is_match} == {"punk", "hair metal", "Bo Ray"}


def test_a_short_name_is_not_taken_for_a_near_one(home):
    learn(home, [page("Slade", "metal")])
    done = run("--home", home.path, "artist", "Sade", program=TONEWHEEL_SYNC, status=1)
    assert "Did you mean Slade?" in done.stderr


def test_shared_members_and_listeners_draw_artists_together(home):
    def rank(knowledge, name):
        return names(knowledge.similar(knowledge.named("Cold Relay"))).index(name)

    before = learn(home, pages())
    first, second = names(before.similar(before.named("Cold Relay")))[-2:]
    drummer = Member("Ann Lee", sources=("musicbrainz",))
    with PageStore(home, write=True) as store:
        store.put_facts("Cold Relay", Facts(members=(drummer,), similar=(second,)))
        store.put_facts(first, Facts(members=(drummer,)))
    after = update_knowledge(home)
    assert max(rank(after, first), rank(after, second)) <= 4


def test_tags_alone_describe_an_artist_and_nothing_describes_none(home):
    learn(home, pages())
    with PageStore(home, write=True) as store:
        store.put_facts("Tagged", Facts(tags=("Roots Reggae", "dub")))
        store.put_facts("Bare", Facts(mbid="1"))
    knowledge = update_knowledge(home)
    assert set(names(knowledge.similar(knowledge.named("Tagged"), 4))) == set(BANDS["reggae"])
    bare = knowledge.named("Bare")
    assert (knowledge.similar(bare), knowledge.genre(bare)) == ([], None)
    assert "Bare" not in names(knowledge.similar(knowledge.named("Tagged"), 100))


def test_topics_find_their_artists_and_form_one_tree(knowledge):
    weights = knowledge.topic_weights(knowledge.named("Smoke Alley"))
    assert set(names(knowledge.with_topics(weights, 4))) == set(BANDS["jazz"])
    assert "hard bop" in knowledge.topics[np.argmax(weights)].label
    assert sorted(knowledge.dendrogram().topics) == list(range(len(knowledge.topics)))


@pytest.mark.parametrize(
    "typed", ["molten saints", "Moltne Saints", "MOLTEN", "Molten Saints, The"]
)
def test_names_may_be_mistyped(knowledge, typed):
    assert names(knowledge.search(typed, 1)) == ["The Molten Saints"]


def test_whole_words_of_a_name_beat_its_letters(home):
    bands = ["Stone Sour", "The Rolling Stones", "Johnny Cash"]
    knowledge = learn(home, [page(band, "metal") for band in bands])
    assert names(knowledge.search("stones", 1)) == ["The Rolling Stones"]
    assert names(knowledge.search("Cash, Johnny", 1)) == ["Johnny Cash"]


@pytest.mark.parametrize("nothing", ["", " ", "?"])
def test_a_term_without_letters_finds_nobody(home, nothing):
    knowledge = learn(home, [page("Moth", "jazz", "Moth's sound is the band's own.")])
    assert search_pages(home, knowledge, nothing) == []


def test_a_style_with_two_names_is_one_term(home):
    text = "Moth play R&B, which some call rhythm and blues."
    knowledge = learn(home, [{"artist": "Moth", "text": text}])
    assert [term.text for term in knowledge.terms(knowledge.named("Moth"))] == ["R&B"]


def test_a_topic_s_label_repeats_nothing(home):
    text = "Moth play punk, punk and punk, punk rock and punk rock, rock, and some ska."
    (topic,) = learn(home, [{"artist": "Moth", "text": text}]).topics
    assert topic.label == "punk, ska"


def test_which_pages_hold_which_terms(home):
    with PageStore(home, write=True) as store:
        store.replace_pages(
            "Moth", "search", [Page("a", "A pianist."), Page("b", "Hip-hop, piano")]
        )
        store.replace_pages("Wasp", "search", [Page("c", "hip hop")])
    knowledge = update_knowledge(home)
    found = pages_of(home, knowledge, knowledge.named("Moth"), ["piano", "hip hop", "dub"])
    assert {page.url: terms for page, terms in found} == {"a": ["piano"], "b": ["piano", "hip hop"]}


@given(st.text(st.sampled_from('"*()^:-\0 \ud800'), max_size=5))
def test_query_syntax_stays_text(known_home, knowledge, noise):
    assert search_pages(known_home, knowledge, f"walrus{noise} OR band") == []
    assert search_pages(known_home, knowledge, noise) == []
    assert knowledge.search(noise) == []


@given(st.lists(st.sampled_from("abcd"), max_size=12))
def test_phrases_are_found_as_a_plain_search_finds_them(words):
    phrases = [["a"], ["a", "b", "c"], ["b", "c"], ["c", "d"]]
    spans = [
        (start, start + len(phrase), number)
        for start in range(len(words))
        for number, phrase in enumerate(phrases)
        if words[start : start + len(phrase)] == phrase
    ]
    outer = [s for s in spans if not any(o != s and o[0] <= s[0] and s[1] <= o[1] for o in spans)]
    vocabulary = Vocabulary()
    finder = PhraseFinder([[" ".join(phrase)] for phrase in phrases], vocabulary)
    start, stop, number = finder.find(Tokens.of([" ".join(words)], vocabulary))
    assert list(zip(start - 1, stop - 1, number, strict=True)) == outer


ODD_TEXT = st.lists(
    st.sampled_from(
        [
            *'.,()"\n\0!&é中-',
            "'s ",
            " ",
            "The ",
            "Ann ",
            "Lee ",
            "jazz ",
            "drummer ",
            "1999 ",
            "²²²²",
        ]
    ),
    min_size=1,
    max_size=12,
).map("".join)


@settings(max_examples=25)
@given(st.lists(st.tuples(ODD_TEXT, ODD_TEXT), max_size=4))
def test_any_text_gives_finite_knowledge(tmp_path_factory, odd):
    home = Home(tmp_path_factory.mktemp("odd"))
    knowledge = learn(home, [{"artist": a, "text": t} for a, t in [("!!!", "?"), *odd]])
    assert all(np.isfinite(array).all() for array in knowledge.share.arrays.values())
    assert all(knowledge.named(name) for name in knowledge.share.names)


@pytest.mark.cold
def test_import_command(home, tmp_path):
    assert "artists import FILE" in run("artist", "x", program=TONEWHEEL_SYNC, status=1).stderr
    path = write_pages(tmp_path / "p", [*pages(), {}, page("Molten Saints", "metal")])
    done = run("--json", "artists", "import", path, program=TONEWHEEL_SYNC)
    assert json.loads(done.stdout) == {"pages": 17, "changed": 17, "passed_over": 1, "artists": 16}
    assert "Passed over line 17" in done.stderr
    assert "Took 'Molten Saints' to be 'The Molten Saints'" in done.stderr


def test_artist_command(known_home):
    (one,) = sync(known_home, "artist", "cafe", "minuet", "-n", 3)
    assert one["artist"] == "Café Minuit"
    assert {each["artist"] for each in one["similar"]} == set(BANDS["jazz"][:3])
    assert (one["terms"][0], one["members"], one["genre"]) == ("hard bop", [], "jazz")
    assert len(sync(known_home, "artist", "--all")) == 16
    for search in (["--term", "Roots-Reggae"], ["--topic", "roots reggae=0.5"]):
        found = sync(known_home, "artist", *search, "-n", 4)
        assert {each["artist"] for each in found} == set(BANDS["reggae"])
    unknown = run("--home", known_home.path, "artist", "Queen", program=TONEWHEEL_SYNC, status=1)
    assert "Nothing is known about 'Queen'" in unknown.stderr


def test_overview_commands(known_home, knowledge):
    genres = sync(known_home, "artists", "genres", "-n", 1)
    assert {g["genre"]: g["prototypes"] for g in genres} == {g: b[:1] for g, b in BANDS.items()}
    topics = sorted(sync(known_home, "artists", "topics"), key=lambda each: each["topic"])
    assert [each["label"] for each in topics] == [topic.label for topic in knowledge.topics]
