"""The learned measure: a pretrained network's embedding, mixed with the compact vector.

A scan runs musicnn, but an ONNX network runs only on the home computer. A track that is not yet
embedded is estimated from its compact descriptor, by kernel ridge regression on those that are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import add
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress, batched, no_progress
from tonewheel.device.similarity.compact.measure import COMPACT, scatter, silence_penalties
from tonewheel.device.similarity.diffusion import diffused, fit_diffusion
from tonewheel.device.similarity.model import Measure, Space, unit
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.arrays import Arrays, Ints
from tonewheel.native.kernels import Floats, floats

if TYPE_CHECKING:
    from tonewheel.device.audio.excerpts import Excerpts

_HEADER = 2
_BATCH = 256
_TAGS_A_TRACK = 10
NOT_EMBEDDED = "No network has heard this library. Run 'tonewheel model install', and then scan."

_GROWTH = 1.25
"""A model is refitted once it could learn from this many times as many tracks."""
_ANCHORS = 2000
_DIMENSIONS = 32
_TRACK_EVIDENCE, _FLATTENING = 4, 0.25
_BLURS, _COMPACT_WEIGHTS = (0.07, 0.13), (0.6, 1.7)
"""The compact vector's weight, beside the network's 1, rises between these two values of blur."""
_HUB_PENALTY = 0.4
_LIFT, _LEAST_SCORE, _SURE_SCORE = 1.5, 0.1, 0.2
"""A tag applies from 1.5 times its mean score, within these bounds, or 'rock' would be on all."""
_SHARPNESS, _RIDGE = 2.0, 0.3
_TAG_CHANCE = 0.4
"""The estimated probability from which a tag applies."""


class NetworkOutput(NamedTuple):
    """What the network gives for one track, or for several with a row each."""

    embedding: Floats
    """The mean over the track's patches."""
    change: Floats
    """Half the difference between the embeddings of the track's two halves."""
    scores: Floats
    """A probability for each tag."""


def summarise(embeddings: Floats, scores: Floats, tags: Sequence[str]) -> NetworkOutput:
    """Sum up a row for each patch. An empty tag is left out, and of equal ones the best counts."""
    merged: dict[str, float] = {}
    for tag, score in zip(tags, scores.mean(axis=0).tolist(), strict=True):
        if tag:
            merged[tag] = max(merged.get(tag, 0.0), score)
    early, late = embeddings[: (len(embeddings) + 1) // 2], embeddings[len(embeddings) // 2 :]
    change = (early.mean(axis=0) - late.mean(axis=0)) / 2
    return NetworkOutput(embeddings.mean(axis=0), change, floats(list(merged.values())))


def pack(output: NetworkOutput) -> bytes:
    header = [len(output.embedding), len(output.scores)]
    return np.concatenate([header, *output], dtype="<f4").tobytes()


def unpack(descriptors: Sequence[bytes]) -> tuple[NetworkOutput, list[bytes]]:
    """Split descriptors into the network's outputs and the compact descriptors that follow."""
    width, tags = map(int, np.frombuffer(descriptors[0], "<f4", _HEADER))
    count = _HEADER + 2 * width + tags
    rows = np.stack([np.frombuffer(data, "<f4", count)[_HEADER:] for data in descriptors])
    outputs = NetworkOutput(*np.hsplit(rows, [width, 2 * width]))
    return outputs, [data[4 * count :] for data in descriptors]


@dataclass(frozen=True)
class _CompactProjection:
    prefix: str
    """The prefix of its arrays' names in the model."""

    def fit(self, descriptors: Sequence[bytes], artists: Sequence[str] = ()) -> Arrays:
        arrays = COMPACT.fit(descriptors, artists or [""] * len(descriptors))
        arrays["version"] = np.array([COMPACT.version])
        return {self.prefix + name: array for name, array in arrays.items()}

    def is_current(self, model: Arrays) -> bool:
        """Whether the model holds this projection for the present version of the descriptor."""
        return COMPACT.version in model.get(f"{self.prefix}version", ())

    def vectors(self, model: Arrays, descriptors: Sequence[bytes]) -> Floats:
        own = {n.removeprefix(self.prefix): model[n] for n in model if n.startswith(self.prefix)}
        batches = batched(descriptors, _BATCH)
        return unit(np.concatenate([COMPACT.place(own, batch)["vectors"] for batch in batches]))


_MIXED_IN = _CompactProjection("mixed.")
_INPUT = _CompactProjection("input.")


class LearnedSpace(Space):
    @property
    def method(self) -> str:
        return f"{self.measure} by network {self.version}"


class Learned(Measure):
    """The learned measure. The version of its descriptors and spaces is the network's ID."""

    name = "learned"
    version = 0
    made_by_scan = False
    learns_from_artists = True
    space_type = LearnedSpace

    def describe(self, excerpts: "Excerpts") -> bytes:
        raise TonewheelError(NOT_EMBEDDED)

    def fit(self, descriptors: Sequence[bytes], artists: Sequence[str]) -> Arrays:
        outputs, compact = unpack(descriptors)
        centre = outputs.embedding.mean(axis=0)
        axes = _main_axes(outputs.embedding - centre, 2 * _DIMENSIONS)
        # What also differs within a track says less about its style.
        nuisance = np.eye(axes.shape[1]) + _TRACK_EVIDENCE * scatter(outputs.change @ axes)
        axes = axes @ np.linalg.inv(np.linalg.cholesky(nuisance)).T
        # The broadest differences, such as loud against quiet, must not drown all others.
        _, spreads, turn = np.linalg.svd((outputs.embedding - centre) @ axes, full_matrices=False)
        axes = axes @ (turn.T / np.maximum(spreads, 1e-3) ** _FLATTENING)[:, :_DIMENSIONS]
        # The less a library's tracks differ in style, the more the compact measure has to add.
        within, between = np.square(outputs.change).mean(), outputs.embedding.var(axis=0).mean()
        blur = float(within) / (float(between) + 1e-30)
        model = {
            "centre": centre,
            "axes": floats(axes),
            "compact_weight": floats([np.interp(blur, _BLURS, _COMPACT_WEIGHTS)]),
            "hub_penalty": floats([_HUB_PENALTY]),
            "thresholds": np.clip(_LIFT * outputs.scores.mean(axis=0), _LEAST_SCORE, _SURE_SCORE),
            **_MIXED_IN.fit(compact, artists),
        }
        mixed = _mixed(model, outputs, compact)
        reduction = _main_axes(mixed, _DIMENSIONS)
        graph = fit_diffusion(unit(mixed @ reduction), outputs.scores)
        return {**model, "reduction": reduction, **graph}

    def place(self, model: Arrays, descriptors: Sequence[bytes]) -> Arrays:
        outputs, compact = unpack(descriptors)
        directions = unit(_mixed(model, outputs, compact) @ model["reduction"])
        vectors, scores = diffused(model, directions, outputs.scores)
        return {
            "vectors": vectors,
            "penalties": silence_penalties(compact),
            "tags": likeliest(floats(scores / model["thresholds"])),
            "estimated": np.zeros(len(descriptors), bool),
        }

    def updated(
        self, space: Space, library: Library, analyses: Analyses, progress: Progress
    ) -> Space:
        """Give each new track its real vector if embedded, else an estimate. It runs no network."""
        present = np.array(library.present_ids(), np.int64)
        return _completed(space.subset(present), present, analyses, progress)

    def refitted(
        self,
        old: Space | None,
        network: int,
        words: Sequence[str],
        library: Library,
        analyses: Analyses,
        progress: Progress,
        *,
        is_home_only: bool,
    ) -> Space | None:
        """Fit a space to this network's embeddings, if `old` is another network's or outgrown.

        Returns None otherwise, and while under half of the library is embedded. A network that
        `is_home_only` gets its regression now, since a player has too few tracks to fit one.
        """
        present = np.array(library.present_ids(), np.int64)
        embedded = _embedded(present, analyses, network)
        if 2 * len(embedded) < max(1, len(present)):
            return None
        if old is not None and old.version == network and _can_place(old.model):
            known = np.isin(embedded, old.model["seen"]).sum()
            if len(embedded) <= _GROWTH * known:
                return None
        progress("Fitting", 0, 0)
        sample, artists = self.sample_of(library, embedded)
        space = self.empty_space(list(_joined(analyses, network, sample)), artists)
        model = {**space.model, "seen": embedded, "words": np.array(words, str)}
        space = replace(space, version=network, model=model)
        space = _completed(space, present, analyses, progress)
        return _with_regression(space, embedded, analyses) if is_home_only else space


LEARNED = Learned()


def with_embedded(
    space: Space, ids: Ints, analyses: Analyses, progress: Progress = no_progress
) -> Space:
    """Add the real vectors of those embedded `ids` that `space` lacks or only estimates."""
    wanted = np.setdiff1d(ids, real_ids(space), assume_unique=True)
    if not len(wanted) or not _can_place(space.model):
        return space
    wanted = _embedded(wanted, analyses, space.version)
    descriptors = _joined(analyses, space.version, wanted)
    return LEARNED.placed(space, wanted.tolist(), descriptors, progress)


def real_ids(space: Space) -> Ints:
    """The tracks whose vector comes from the network."""
    return np.setdiff1d(space.ids, space.estimated_ids, assume_unique=True)


def fit_regression(
    descriptors: Sequence[bytes], vectors: Floats, tags: NDArray[np.int16], vocabulary: int
) -> Arrays:
    """Fit the regression from the anchors' compact descriptors to their real vectors and tags."""
    projection = _INPUT.fit(descriptors)
    anchors = _INPUT.vectors(projection, descriptors)
    inverse = np.linalg.inv(_kernel(anchors, anchors) + _RIDGE * np.eye(len(anchors)))
    weights = inverse @ vectors
    left_out = unit(floats(vectors - weights / inverse.diagonal()[:, None]))
    # Estimates shrink towards the axes that are easy to predict, where they would crowd together
    # and be everyone's neighbour. So they are stretched to the covariance of real vectors.
    weights = weights @ _covariance_power(left_out, -0.5) @ _covariance_power(vectors, 0.5)
    held = (tags[:, :, None] == np.arange(vocabulary)).any(axis=1)
    shares = held.mean(axis=0)
    return {
        **projection,
        "anchors": anchors,
        "vector_weights": floats(weights),
        "tag_weights": floats(inverse @ (held - shares)),
        "tag_shares": floats(shares),
    }


def estimate(model: Arrays, descriptors: Sequence[bytes], tags: int = _TAGS_A_TRACK) -> Arrays:
    """Estimate from compact descriptors the arrays that `Learned.place` gives."""
    similarities = _kernel(_INPUT.vectors(model, descriptors), model["anchors"])
    chances = similarities @ model["tag_weights"] + model["tag_shares"]
    return {
        "vectors": similarities @ model["vector_weights"],
        "penalties": silence_penalties(descriptors),
        "tags": likeliest(chances / _TAG_CHANCE)[:, :tags],
        "estimated": np.ones(len(descriptors), bool),
    }


def likeliest(strengths: Floats) -> NDArray[np.int16]:
    """Each row's strongest columns among those that reach 1, padded with -1."""
    padded = np.pad(strengths, ((0, 0), (0, _TAGS_A_TRACK)))
    best = np.argsort(-padded, axis=1, kind="stable")[:, :_TAGS_A_TRACK]
    return np.where(np.take_along_axis(padded, best, 1) >= 1, best, -1).astype(np.int16)


def _can_place(model: Arrays) -> bool:
    """Whether this version made the model. An older one still estimates, until it is refitted."""
    return "hub_penalty" in model and _MIXED_IN.is_current(model)


def _mixed(model: Arrays, outputs: NetworkOutput, compact: Sequence[bytes]) -> Floats:
    style = unit((outputs.embedding - model["centre"]) @ model["axes"])
    return np.hstack([style, model["compact_weight"] * _MIXED_IN.vectors(model, compact)])


def _main_axes(rows: Floats, count: int) -> Floats:
    """The first `count` principal axes, as columns."""
    return floats(np.linalg.svd(rows, full_matrices=False).Vh[:count].T)


def _kernel(inputs: Floats, anchors: Floats) -> Floats:
    return floats(np.exp(_SHARPNESS * (inputs @ anchors.T - 1)))


def _covariance_power(rows: Floats, power: float) -> Floats:
    values, axes = np.linalg.eigh(rows.T @ rows / len(rows) + 1e-4 * np.eye(rows.shape[1]))
    return floats(axes * values**power @ axes.T)


def _completed(space: Space, present: Ints, analyses: Analyses, progress: Progress) -> Space:
    space = with_embedded(space, present, analyses, progress)
    new = np.setdiff1d(present, space.ids, assume_unique=True)
    if not len(new) and ("anchors" not in space.model or _INPUT.is_current(space.model)):
        return space
    described = analyses.described(COMPACT.name, COMPACT.version)
    space = _with_regression(space, _among(real_ids(space), described), analyses)
    new = _among(new, described)
    if not len(new) or not _INPUT.is_current(space.model):
        return space
    parts = np.array_split(new, -(-len(new) // _BATCH))
    width = space.tracks["tags"].shape[1]  # a space of 0.1.0 has room for fewer
    return space.extended(
        (ids, estimate(space.model, _compact(analyses, ids), width)) for ids in parts
    )


def _with_regression(space: Space, candidates: Ints, analyses: Analyses) -> Space:
    """Refit the regression if due. A player does so only for a new compact descriptor version."""
    anchors = candidates[:_ANCHORS]
    had = len(space.model["anchors"]) if _INPUT.is_current(space.model) else 0
    if len(anchors) <= _GROWTH * had:
        return space
    rows = space.ids.searchsorted(anchors)
    tags, vocabulary = space.tracks["tags"][rows], len(space.model["words"])
    regression = fit_regression(_compact(analyses, anchors), space.vectors(rows), tags, vocabulary)
    return replace(space, model={**space.model, **regression})


def _embedded(ids: Ints, analyses: Analyses, network: int) -> Ints:
    embedded = _among(ids, analyses.described(LEARNED.name, network))
    return _among(embedded, analyses.described(COMPACT.name, COMPACT.version))


def _joined(analyses: Analyses, network: int, ids: Ints) -> Iterator[bytes]:
    outputs = analyses.descriptors(LEARNED.name, network, ids.tolist())
    return map(add, outputs, analyses.descriptors(COMPACT.name, COMPACT.version, ids.tolist()))


def _compact(analyses: Analyses, ids: Ints) -> list[bytes]:
    return list(analyses.descriptors(COMPACT.name, COMPACT.version, ids.tolist()))


def _among(ids: Ints, others: Sequence[int]) -> Ints:
    return ids[np.isin(ids, np.array(others, np.int64))]
