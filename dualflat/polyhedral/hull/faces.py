"""The true faces of an envelope, from a triangulation that may have cut some of them up."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import INFINITE, Indices, Mask

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Faces(NamedTuple):
    """Faces of one dimension, as sparse boolean matrices with one row a face.

    Attributes
    ----------
    rows : (faces, n) CSR array
        The functions that tie on each face.
    corners : (faces, corners) CSR array
        The vertices and rays that generate it.
    """

    rows: csr_array
    corners: csr_array


class Subsets(NamedTuple):
    """The distinct finite subsets of one size of all simplices, in lexicographic order."""

    members: Indices  # (s, size)
    corners: csr_array  # (s, corners): those whose simplices hold the subset


def label_rows(array: Indices) -> tuple[Indices, Indices]:
    """The distinct rows of an array of indices, in order, and each row's place among them."""
    keys = np.zeros(len(array), np.int64)
    base = int(array.max(initial=0)) + 1
    for column in array.T:
        if keys.max(initial=0) >= 2**62 // base:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + column
    distinct, labels = np.unique(keys, return_inverse=True)
    examples = np.empty(len(distinct), np.intp)
    examples[labels] = np.arange(len(array))
    return array[examples], labels


def incidence(first: Indices, second: Indices, shape: tuple[int, int]) -> csr_array:
    """A boolean matrix that is true at the given pairs, which may repeat."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(first), bool), (first, second)), shape=shape)


def subsets(simplices: Indices, corner_of: Indices, size: int) -> Subsets:
    """Every set of `size` finite vertices that some simplex holds."""
    slots = list(itertools.combinations(range(simplices.shape[1]), size))
    members = np.sort(simplices, axis=1)[:, slots].reshape(-1, size)
    finite = members[:, 0] != INFINITE
    members, labels = label_rows(members[finite])
    shape = len(members), int(corner_of.max()) + 1
    return Subsets(members, incidence(labels, corner_of.repeat(len(slots))[finite], shape))


def are_genuine(found: Subsets, simplices: Indices, corner_of: Indices) -> Mask:
    """Which subsets span a face of the hull, and do not merely cut through a larger one.

    One that cuts through a face has the same corners as some larger subset in that face.
    """
    size = found.members.shape[1]
    counts, dual_dim = np.diff(found.corners.indptr), simplices.shape[1] - size
    genuine = counts > dual_dim
    if dual_dim > 2 and found.corners.shape[1] < len(simplices):
        larger = subsets(simplices, corner_of, size + 1)
        parts = [np.delete(larger.members, slot, axis=1) for slot in range(size + 1)]
        labels = label_rows(np.concatenate([found.members, *parts]))[1][len(counts) :]
        same = counts[labels] == np.tile(np.diff(larger.corners.indptr), size + 1)
        genuine[labels[same]] = False
    return genuine


def true_faces(simplices: Indices, corner_of: Indices, size: int, count: int) -> Faces:
    """The faces on which `size` independent functions, of `count` in all, tie."""
    found = subsets(simplices, corner_of, size)
    genuine = np.flatnonzero(are_genuine(found, simplices, corner_of))
    members, corners = found.members[genuine], found.corners[genuine]
    labels = np.arange(len(members))
    if size > 2 and corners.shape[1] < len(simplices):  # The pieces of a face share its corners.
        tags = np.random.default_rng(0).integers(2**63, size=(corners.shape[1], 2), dtype="u8")
        _, first, labels = np.unique(corners @ tags, axis=0, return_index=True, return_inverse=True)
        corners = corners[first]
    rows = incidence(labels.repeat(size), members.ravel(), (corners.shape[0], count))
    return Faces(rows, corners)
