"""Embed a library with the home's ONNX network. Without one, nothing heavy is imported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tonewheel.device.derived import fit_learned_space, update_derived
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.folders import ProblemFile
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.scan.run import scan
from tonewheel.device.scan.workers import JobFailure, Workers, affordable_workers
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.learned import LEARNED, real_ids, with_embedded
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import load_space, scanned_network
from tonewheel.device.similarity.store import Analyses
from tonewheel.sync.learned.network import Model, Network, analyse_in_worker, load_model

_SECONDS_A_TRACK = 600


@dataclass(frozen=True)
class EmbeddingReport:
    embedded: int
    """How many tracks this run embedded."""
    failures: list[ProblemFile]
    """The files that failed. They keep an estimated place, and are tried again next time."""
    in_use: bool
    """False if too little of the library could be embedded to switch to this network."""


def embed_new(home: Home, progress: Progress = no_progress) -> EmbeddingReport | None:
    """Run `apply_model` for a sync, unless there is no model or the user chose another measure."""
    if not (model := load_model(home)):
        return None
    with Library(home) as library:
        if not library.count() or (library.measure != LEARNED.name and _has_space(home, model)):
            return None
    return apply_model(home, progress=progress, after_scan=True)


def apply_model(
    home: Home,
    *,
    jobs: int | None = None,
    progress: Progress = no_progress,
    after_scan: bool = False,
) -> EmbeddingReport:
    """Embed what is new, and then make `learned` the home's measure.

    Each track is stored as it is done. The old measure or network plays on until the end.
    `after_scan` says that the derived data is up to date with all that was embedded before.
    """
    if not home.model_file.exists() and scanned_network(home, LEARNED.name):
        report = scan(home, jobs=jobs, measure=LEARNED.name, progress=progress)
        with Library(home) as library:
            return EmbeddingReport(
                report.analysed, report.failures, library.measure == LEARNED.name
            )
    with home.lock("embedding", wait=True):
        if not (model := load_model(home)):
            raise TonewheelError("No model is installed. Run 'tonewheel-sync model install PATH'.")
        with Library(home) as library, Analyses(home) as analyses:
            if not library.count():
                raise TonewheelError("There is no music yet. Run 'tonewheel scan FOLDER' first.")
            new = set(library.present_ids()).difference(analyses.described(LEARNED.name, model.id))
            failures = _embed(home, model, library.tracks(sorted(new)), jobs, progress)
        with home.lock("scan", wait=True):
            is_refitted = fit_learned_space(
                home, model.id, model.description.words, progress, is_home_only=True
            )
            if in_use := _has_space(home, model):
                with Library(home, write=True) as library:
                    is_switching = library.measure != LEARNED.name
                    library.use_measure(LEARNED.name)
                if new or is_refitted or is_switching or not after_scan:
                    update_derived(home, progress)
    return EmbeddingReport(len(new) - len(failures), failures, in_use)


def with_real_vectors(
    home: Home, space: Space, tracks: Sequence[Track], progress: Progress = no_progress
) -> Space:
    """Add to a player's part of the space the real vectors of tracks that only the player has.

    Those whose files can't be read from here are left out, for the player to estimate.
    """
    with home.lock("embedding", wait=True):
        model = load_model(home)
        if not model or (space.measure, space.version) != (LEARNED.name, model.id) or not tracks:
            return space
        ids = np.unique([track.id for track in tracks])
        with Analyses(home) as analyses:
            space = with_embedded(space, ids, analyses)
        known = set(real_ids(space).tolist())
        _embed(home, model, (track for track in tracks if track.id not in known), None, progress)
        with Analyses(home) as analyses:
            return with_embedded(space, ids, analyses)


def _has_space(home: Home, model: Model) -> bool:
    space = load_space(home, LEARNED.name)
    return space is not None and space.version == model.id


def _embed(
    home: Home, model: Model, tracks: Iterable[Track], jobs: int | None, progress: Progress
) -> list[ProblemFile]:
    # In the order of the folders, which is kindest to a disk.
    spans = sorted((track.path, track.start, track.id, track.stop) for track in tracks)
    if not spans:
        return []
    Network(model)  # so that a fault of the model's is not blamed on every file
    failures = []
    with (
        Analyses(home, write=True) as analyses,
        Workers(affordable_workers(jobs), _SECONDS_A_TRACK) as workers,
    ):
        # A track that only a player has lacks the compact descriptor too.
        scanned = set(analyses.described(COMPACT.name, COMPACT.version))
        work = {i: (home, path, start, stop, i not in scanned) for path, start, i, stop in spans}
        progress("Embedding", 0, len(work))
        for done, (track, result) in enumerate(workers.run(analyse_in_worker, work), 1):
            if isinstance(result, JobFailure):
                failures.append(ProblemFile(work[track][1], result.reason))
            else:
                analyses.put(track, result)
            progress("Embedding", done, len(work))
    return failures
