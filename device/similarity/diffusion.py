"""Diffusion over the graph of nearest neighbours, after Zhou and others (2004).

What neighbours share is style, and what they don't is mostly chance. With A as the normalised
graph, the vectors V become the solution of X = V + 0.65 A X. It is solved once, on a sample. Any
track is then placed by one row of that equation, which is exact for a track of the sample.
"""

import numpy as np

from tonewheel.device.storage.arrays import Arrays
from tonewheel.native.kernels import Floats, floats

_NEIGHBOURS, _SPREAD, _STEPS = 10, 0.65, 14
_ITSELF = 0.9999
"""A cosine above this is that of a track with itself, or with an identical copy."""
_BATCH = 256


def fit_diffusion(sample: Floats, scores: Floats) -> Arrays:
    """Solve for a sample of unit vectors. `scores` has a row of tag scores for each."""
    batches = np.array_split(sample, -(-len(sample) // _BATCH))
    radii = np.concatenate([_radii(_cosines(batch, sample)) for batch in batches])
    graph = np.concatenate([_edges(batch, sample, radii) for batch in batches])
    scales = _degree_scales(graph)
    graph *= scales[:, None]
    graph *= _SPREAD * scales
    solved = sample
    for _ in range(_STEPS):
        solved = sample + graph @ solved
    return {
        "sample": sample,
        "radii": radii,
        "pulls": floats(_SPREAD * scales[:, None] * solved),
        # A lone track would be centred to nothing.
        "origin": floats(solved.mean(axis=0) * (len(sample) > 1)),
        "sample_scores": floats(scores),
    }


def diffused(model: Arrays, directions: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Diffuse unit vectors, and average their tag scores half and half with their neighbours'."""
    edges = _edges(directions, model["sample"], model["radii"])
    vectors = directions + _degree_scales(edges)[:, None] * (edges @ model["pulls"])
    # A track with only far neighbours keeps more of its own scores.
    degrees = edges.sum(axis=1, keepdims=True)
    own = np.maximum(degrees, 1)
    shared = (own * scores + edges @ model["sample_scores"]) / (own + degrees)
    return floats(vectors - model["origin"]), floats(shared)


def _edges(directions: Floats, sample: Floats, radii: Floats) -> Floats:
    """Cubed cosines: whole where each is among the other's nearest, and half where only one is."""
    cosines = _cosines(directions, sample)
    ends = (cosines >= _radii(cosines)[:, None]).astype(np.float32) + (cosines >= radii)
    return floats(ends * cosines * np.square(cosines) / 2)


def _cosines(directions: Floats, sample: Floats) -> Floats:
    cosines = directions @ sample.T
    return floats(np.where(cosines > _ITSELF, 0, cosines).clip(0))


def _radii(cosines: Floats) -> Floats:
    """Each row's cosine to its farthest neighbour, lowered a little to allow for rounding."""
    if not (count := min(_NEIGHBOURS, cosines.shape[1] // 10)):
        return np.ones(len(cosines), np.float32)
    return floats(np.partition(cosines, -count, axis=1)[:, -count] - 1e-6)


def _degree_scales(edges: Floats) -> Floats:
    return floats((edges.sum(axis=1) + 1e-6) ** -0.5)
