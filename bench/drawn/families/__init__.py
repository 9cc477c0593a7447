"""The kinds of kernel, by family. A kind that a family lists twice is drawn twice as often."""

from . import (
    contractions,
    gathers,
    images,
    maps,
    moves,
    normalisations,
    pairwise,
    recurrences,
    reductions,
    resampling,
    stencils,
)

FAMILIES = {
    "contraction": contractions.KINDS,
    "pairwise": pairwise.KINDS,
    "reduction": reductions.KINDS,
    "norm": normalisations.KINDS,
    "stencil": stencils.KINDS,
    "image": images.KINDS,
    "resample": resampling.KINDS,
    "gather": gathers.KINDS,
    "move": moves.KINDS,
    "map": maps.KINDS,
    "recurrence": recurrences.KINDS,
}
