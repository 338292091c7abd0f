import pytest

from tests.support.audio import write_song
from tests.support.commands import records, run
from tests.support.needs import shared
from tonewheel.device.errors import TonewheelError
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.space import measure_named
from tonewheel.device.tools.evaluate import evaluate, read_labels

ROWS = [(f"é{n // 4}/{n}.wav", f"Style {n // 4}", f"Artist {n // 2}") for n in range(12)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for number, (path, _, artist) in enumerate(ROWS):
        write_song(folder / path, number // 4, number, seconds=6, artist=f"Tagged {artist}")
    (folder / "broken.mp3").write_text("no audio")
    return folder


def labels(folder, rows=ROWS, header="path,genre,artist"):
    file = folder / "labels.csv"
    file.write_text("\n".join([header, *map(",".join, rows)]))
    return file


@pytest.mark.cold
def test_a_new_user_compares_measures_and_no_home_is_made(folder, home):
    options = "--measure", "compact", "--measure", "G1Cmod2", "-k", 2
    compact, g1cmod2, test = records("evaluate", labels(folder), *options)
    for line in compact, g1cmod2:
        assert (line["tracks"], line["genres"], line["artists"]) == (12, 3, 6)
        assert line["precision"] > 0.8 > line["chance"]
    assert list(test["mean_ranks"]) == ["compact", "g1cmod2"]
    assert not home.path.exists()


def test_a_library_that_knows_some_files_gives_the_same_figures_and_stays_as_it_is(folder, home):
    fresh = evaluate(home, labels(folder), jobs=1).scores["compact"]
    scan(home, folder / "é0", jobs=1)
    before = {path: path.read_bytes() for path in home.path.glob("*/*")}
    known = evaluate(home, labels(folder), jobs=1).scores["compact"]
    assert (known.precision, known.hubness) == (fresh.precision, fresh.hubness)
    assert {path: path.read_bytes() for path in home.path.glob("*/*")} == before


def test_bad_rows_cost_a_line_each(folder, home):
    bad = [("gone.mp3", "Pop"), ("broken.mp3", "Pop"), (ROWS[0][0], ""), ("", "Pop")]
    done = run("evaluate", labels(folder, [*ROWS[1:], *bad]))
    assert "Tracks: 11," in done.stdout
    assert done.stderr.count("Passed over") == 4
    done = run("evaluate", labels(folder, bad), status=1)
    assert "gone.mp3: no such file" in done.stderr


def test_spellings_make_no_difference(folder):
    clean = read_labels(labels(folder))
    messy = [
        (p.replace("/", "\\").replace("é", "e\u0301"), g.upper(), f"The {a}") for p, g, a in ROWS
    ]
    assert read_labels(labels(folder, [*reversed(messy), ROWS[0]], " Path,GENRE,Artist")) == clean


def test_contradicting_rows_are_refused(folder):
    with pytest.raises(TonewheelError, match=r"0\.wav twice"):
        read_labels(labels(folder, [*ROWS, (ROWS[0][0], "Polka", "")]))


def test_tags_stand_in_for_the_artist_column(folder, home):
    result = evaluate(home, labels(folder, [row[:2] for row in ROWS], "path,genre"), jobs=1)
    assert result.truth.artists.max() == 5


def test_no_query_meets_a_fit_that_knows_its_artist_or_the_labels(folder, home, monkeypatch):
    compact, asked = measure_named("compact"), {}
    fit = compact.space

    class Watched:
        def __init__(self, descriptors, artists):
            self.space, self.artists = fit(descriptors, artists), artists

        def distances(self, row):
            asked[row] = self.artists
            return self.space.distances(row)

    monkeypatch.setattr(compact, "learns_from_artists", True)
    monkeypatch.setattr(compact, "space", Watched)
    truth = evaluate(home, labels(folder), jobs=1).truth
    assert sorted(asked) == list(range(12))
    for row, known in asked.items():
        assert not any(
            known[other] for other in asked if truth.artists[other] == truth.artists[row]
        )
        assert {name[:6] for name in known} == {"", "tagged"}


def test_g1cmod2_beats_g1c_on_real_music(home):
    scores = evaluate(home, shared("emotify/labels.csv"), ["g1c", "g1cmod2"]).scores
    assert scores["g1cmod2"].precision.value >= 0.55
    assert scores["g1cmod2"].precision.value > scores["g1c"].precision.value
