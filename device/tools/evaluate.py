"""Compare similarity measures on audio files that a CSV file labels with genres."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from tonewheel.device.audio.container import inspect
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.folders import ProblemFile
from tonewheel.device.library.names import artist_key
from tonewheel.device.library.tags import read_tags
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.scan.workers import JobFailure, Workers, affordable_workers
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.learned import LEARNED, NOT_EMBEDDED
from tonewheel.device.similarity.model import Measure
from tonewheel.device.similarity.space import analyse, analysed_tracks, load_space, measure_named
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.text import fold, read_text
from tonewheel.device.tools.scoring import Friedman, Query, Score, Truth, friedman

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_FOLDS = 5
_NO_EMBEDDING = "not embedded (add it to the library, or choose --measure)"


@dataclass(frozen=True, slots=True)
class Label:
    path: Path
    genre: str
    artist: str
    """Genre and artist are keys, which are equal for every spelling. The artist may be empty."""


@dataclass(frozen=True, slots=True)
class _DescribedTrack:
    descriptors: dict[str, bytes]
    """By measure."""
    artist: str
    """The key of the artist in the file's own tags, if there is one."""


@dataclass(frozen=True)
class Evaluation:
    paths: list[Path]
    """The files that were scored, in the order of their rows."""
    truth: Truth
    scores: dict[str, Score]
    friedman: Friedman | None
    passed_over: list[ProblemFile]


def evaluate(
    home: Home,
    labels_file: Path,
    measures: Sequence[str] = (),
    k: int = 5,
    *,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Score `measures`, or else the library's own, among the labelled files. The home is only read.

    Where the labels name no artist, the filter takes the one in the file's tags.
    """
    with Library(home) as library:
        names = list(dict.fromkeys(measures)) or [library.measure]
    labels, passed_over = read_labels(labels_file)
    described, failures = _describe(home, [label.path for label in labels], names, jobs, progress)
    passed_over += failures
    labels = [label for label in labels if label.path in described]
    if len(labels) < 2:
        example = "".join(f" {each.path}: {each.reason}." for each in passed_over[:1])
        raise TonewheelError(f"{labels_file} names fewer than two readable files.{example}")

    tracks = [described[label.path] for label in labels]
    artists = [label.artist or described[label.path].artist for label in labels]
    truth = Truth([label.genre for label in labels], artists)
    scores = {
        name: truth.score(_queries(measure_named(name), tracks, truth, progress), k)
        for name in names
    }
    test = friedman({name: scores[name].by_query for name in names}) if len(names) > 1 else None
    return Evaluation([label.path for label in labels], truth, scores, test, passed_over)


def read_labels(file: Path) -> tuple[list[Label], list[ProblemFile]]:
    """Return one label for each file, sorted by path, and the rows that were passed over."""
    labels: dict[Path, Label] = {}
    passed_over = []
    for row in read_table(file, ["path", "genre"], ["artist"]):
        path = _find_file(row["path"], file.parent)
        if not path:
            reason = "no such file" if row["path"] else f"a row of '{row['genre']}' has no path"
            passed_over.append(ProblemFile(file.parent / (row["path"] or file.name), reason))
        elif not row["genre"]:
            passed_over.append(ProblemFile(path, "its row has no genre"))
        else:
            label = Label(path, fold(row["genre"]), artist_key(row["artist"]))
            if labels.setdefault(path, label) != label:
                raise TonewheelError(f"{file} labels {row['path']} twice, differently. Keep one.")
    return [labels[path] for path in sorted(labels)], passed_over


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> list[dict[str, str]]:
    """Read the named columns of each row below the header. An absent cell is empty.

    The header is the first row that names all `required` columns, under any separator.
    """
    text = read_text(path, limit_mb=100)
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for row in islice(reader, _ROWS_ABOVE_HEADER):
                header = [fold(cell) for cell in row]
                if all(fold(name) in header for name in required):
                    records = (dict(zip(header, row, strict=False)) for row in reader)
                    names = [*required, *optional]
                    picked = ({n: r.get(fold(n), "").strip() for n in names} for r in records)
                    return [record for record in picked if any(record.values())]
        except csv.Error as error:
            raise TonewheelError(f"{path}, line {reader.line_num}: {error}") from None
    raise TonewheelError(f"{path} has no header row with the columns {', '.join(required)}.")


def _find_file(name: str, folder: Path) -> Path | None:
    """Look in `folder`, then in the working folder, also under Windows and macOS spellings."""
    slashed = name.replace("\\", "/")
    spellings = [name, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    paths = (base / os.path.expanduser(each) for base in (folder, Path()) for each in spellings)
    return next((path.resolve() for path in paths if os.path.isfile(path)), None)


def _describe(
    home: Home, paths: Sequence[Path], measures: Sequence[str], jobs: int | None, progress: Progress
) -> tuple[dict[Path, _DescribedTrack], list[ProblemFile]]:
    """Take each file's descriptors from the library if it has them, or else analyse the file."""
    embedded, failures = {}, []
    if LEARNED.name in measures:
        # Only the files that the home's network has embedded are scored.
        embedded = _learned_descriptors(home, paths)
        failures = [ProblemFile(path, _NO_EMBEDDING) for path in paths if path not in embedded]
        paths, measures = list(embedded), list({*measures, COMPACT.name} - {LEARNED.name})
    tracks = _from_library(home, paths, {name: measure_named(name).version for name in measures})
    work = {path: (path, measures) for path in paths if path not in tracks}
    with Workers(affordable_workers(jobs)) as workers:
        for done, (path, result) in enumerate(workers.run(_from_file, work), 1):
            progress("Analysing", done, len(work))
            if isinstance(result, JobFailure):
                failures.append(ProblemFile(path, result.reason))
            else:
                tracks[path] = result
    for path in tracks.keys() & embedded:
        tracks[path].descriptors[LEARNED.name] = embedded[path]
    return tracks, failures


def _learned_descriptors(home: Home, paths: Sequence[Path]) -> dict[Path, bytes]:
    """Join the network's output and the compact descriptor, for the files that have both."""
    if (space := load_space(home, LEARNED.name)) is None:
        raise TonewheelError(NOT_EMBEDDED)
    parts = _from_library(home, paths, {LEARNED.name: space.version, COMPACT.name: COMPACT.version})
    return {path: b"".join(track.descriptors.values()) for path, track in parts.items()}


def _from_file(path: Path, measures: Sequence[str]) -> _DescribedTrack:
    descriptors = analyse(path, 0.0, None, measures).descriptors
    tags = read_tags(inspect(path))
    artist = artist_key(tags.get("artist") or tags.get("album_artist", ""))
    return _DescribedTrack({name: descriptors[name].data for name in measures}, artist)


def _from_library(
    home: Home, paths: Sequence[Path], versions: Mapping[str, int]
) -> dict[Path, _DescribedTrack]:
    """Read the descriptors of the files that the library has at all these measures' versions."""
    found = {}
    with Library(home) as library, Analyses(home) as analyses:
        described = analysed_tracks(analyses, versions)
        for path in paths:
            tracks = library.at(path)
            if len(tracks) != 1 or tracks[0].id not in described:
                continue
            (track,) = tracks
            if track.size == path.stat().st_size:  # else it has changed since the scan
                descriptors = {
                    name: next(analyses.descriptors(name, version, [track.id]))
                    for name, version in versions.items()
                }
                found[path] = _DescribedTrack(
                    descriptors, track.tags.artist_key if track.tags.tagged else ""
                )
    return found


def _queries(
    measure: Measure, tracks: Sequence[_DescribedTrack], truth: Truth, progress: Progress
) -> Iterator[Query]:
    """Yield each track's distances to all tracks.

    A measure may learn from artist tags, as in a library, but never from the query's own. So the
    artists are split into folds, and a fold is queried in a space fitted without its tags.
    """
    descriptors = [track.descriptors[measure.name] for track in tracks]
    tags = np.array([track.artist for track in tracks])
    folds = truth.artists % (_FOLDS if measure.learns_from_artists and any(tags) else 1)
    done = 0
    for number in np.unique(folds):
        known = np.where(np.isin(tags, tags[folds == number]), "", tags)
        space = measure.space(descriptors, known.tolist())
        for row in np.flatnonzero(folds == number).tolist():
            progress(f"Scoring {measure.name}", done := done + 1, len(tracks))
            yield row, space.distances(row)
