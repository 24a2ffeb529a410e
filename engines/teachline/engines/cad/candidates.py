"""Poses on their way through a search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.ground import Flags
from teachline.engines.space.camera import Floats


class Candidates(NamedTuple):
    """Poses of a part's centroid frame."""

    poses: NDArray[np.float64]
    # What they are ranked by.
    merits: Floats
    # What they would score if they were verified as they are.
    scores: Floats
    hypothesis_scores: Floats

    def take(self, chosen: NDArray[np.int64] | Flags) -> "Candidates":
        """Return some of them."""
        poses, merits, scores, hypothesis_scores = self
        return Candidates(poses[chosen], merits[chosen], scores[chosen], hypothesis_scores[chosen])

    def joined(self, others: "Candidates") -> "Candidates":
        """Return these and others."""
        return Candidates(
            np.concatenate([self.poses, others.poses]),
            np.concatenate([self.merits, others.merits]),
            np.concatenate([self.scores, others.scores]),
            np.concatenate([self.hypothesis_scores, others.hypothesis_scores]),
        )

    def ranked(self) -> "Candidates":
        """Make each merit minus a rank, so that the best of two sources take turns."""
        ranks = np.argsort(np.argsort(-self.merits))
        return self._replace(merits=-ranks.astype(np.float32))


NONE = Candidates(np.empty((0, 4, 4)), *np.empty((3, 0), np.float32))
