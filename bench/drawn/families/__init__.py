"""The kinds of kernel, by family. A kind that a family lists twice is drawn twice as often."""

from . import (
    contractions,
    images,
    maps,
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
    "gather": maps.GATHERS,
    "move": maps.MOVES,
    "map": maps.CHAINS,
    "recurrence": recurrences.KINDS,
}
