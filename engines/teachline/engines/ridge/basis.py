"""What the regression is linear in: the features, or their likeness to stored centres."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg

from teachline.engines.ridge.features import Vectors
from teachline.engines.tikhonov import Matrix


class Projected(NamedTuple):
    """Features along the axes that are kept, and the squared length of what that drops."""

    vectors: Vectors
    dropped: Vectors


@dataclass(frozen=True)
class Projection:
    """Takes features relative to an origin, along the axes in which the samples differ most."""

    origin: Vectors
    # Axes x features. Without any, all features are kept.
    axes: Vectors

    @classmethod
    def of(cls, features: Vectors, most: int) -> "Projection":
        """Return the projection that keeps most of some features."""
        origin = features.mean(axis=0)
        if features.shape[1] <= most:
            return cls(origin, features[:0].copy())
        centred = (features - origin).astype(np.float64)
        if len(centred) >= centred.shape[1]:
            axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -most:]
        else:
            mixes = np.linalg.eigh(centred @ centred.T).eigenvectors[:, -most:]
            axes = scipy.linalg.qr(centred.T @ mixes[:, ::-1], mode="economic")[0]
        return cls(origin, np.ascontiguousarray(axes.T, np.float32))

    def apply(self, features: Vectors) -> Projected:
        """Project rows of features."""
        centred = features - self.origin
        if not len(self.axes):
            return Projected(centred, np.zeros(len(features), np.float32))
        vectors = centred @ self.axes.T
        return Projected(vectors, np.vecdot(centred, centred) - np.vecdot(vectors, vectors))


@dataclass(frozen=True)
class Basis:
    """Centres, and the width of the Gaussian around each. Without a width it is linear."""

    centers: Vectors
    width: float | None

    @property
    def size(self) -> int:
        """How many columns `expand` gives."""
        return self.centers.shape[1] + 1 if self.width is None else len(self.centers)

    def squared_distances(self, vectors: Vectors) -> Vectors:
        """Return those of vectors x centres."""
        distances = (np.float32(-2) * vectors) @ self.centers.T
        distances += self._squared_lengths
        distances += np.vecdot(vectors, vectors)[:, np.newaxis]
        return distances

    def expand(self, vectors: Vectors, distances: Vectors | None = None) -> Vectors:
        """Return the rows of the design. It uses up `squared_distances`, if given them."""
        if self.width is None:
            return np.column_stack([vectors, np.ones(len(vectors), np.float32)])
        likeness = self.squared_distances(vectors) if distances is None else distances
        likeness *= np.float32(-1 / self.width**2)
        # Rounding can make a distance negative, and numbers near 0 are slow to work with.
        likeness.clip(-40, 0, out=likeness)
        return np.exp(likeness, out=likeness)

    def among_centers(self) -> Matrix:
        """Return the centres' likeness to each other, precise enough to be factorised."""
        precise = Basis(self.centers.astype(np.float64), self.width)
        return np.asarray(precise.expand(precise.centers), np.float64)

    @cached_property
    def _squared_lengths(self) -> Vectors:
        return np.asarray(np.vecdot(self.centers, self.centers))
