"""The true faces of an envelope, from a triangulation that may have cut some of them up."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import INFINITE, Indices, Mask
from dualflat.runtime.threads import blocks, parallel_map

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BLOCK = 1 << 15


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


def components(links: Indices, count: int) -> Indices:
    """For each of `count` items, the least one that (2, k) links connect it with.

    SciPy's `connected_components` takes longer to start than a small hull takes in all.
    """
    leaders = np.arange(count, dtype=links.dtype)
    while links.size:
        np.minimum.at(leaders, np.maximum(*links), np.minimum(*links))
        while ((higher := leaders.take(leaders)) != leaders).any():
            leaders = higher
        links = leaders.take(links)
        links = links.compress(links[0] != links[1], axis=1)
    return leaders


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


def simplex_pairs(simplices: Indices, flat: Mask | None, without: Indices, count: int) -> Indices:
    """(p, 2): those of `count` rows i < j that share a simplex, in order, but for those `without`.

    Planar simplices may have `flat` sides, which are left out too. Each pair is packed into one
    integer, so that millions sort quickly and in place.
    """
    width, shift = simplices.shape[1], count.bit_length()
    # In the plane each edge comes up once in each direction, so one of them is enough.
    planar = width == 3
    slots = [(1, 2), (2, 0), (0, 1)] if planar else itertools.combinations(range(width), 2)
    first, second = np.array([*slots], np.intp).reshape(-1, 2).T

    def block_keys(block: slice) -> Indices:
        columns = simplices[block].T.copy()
        low, high = columns.take(first, axis=0).ravel(), columns.take(second, axis=0).ravel()
        if not planar:
            return _keys(low, high, shift)
        chosen = low.view(np.uint32) < (high + 1).view(np.uint32)
        if flat is not None:
            chosen &= ~flat[block].T.ravel()
        places = chosen.nonzero()[0]
        return low.take(places).astype(_key_type(shift)) << shift | high.take(places)

    keys, filled = np.empty(len(first) * len(simplices), _key_type(shift)), 0
    for part in parallel_map(block_keys, blocks(len(simplices), _BLOCK // 2)):
        keys[filled : filled + len(part)] = part
        filled += len(part)
    return _unpacked(keys, filled, _keys(without[:, 0], without[:, 1], shift), shift)


def _key_type(shift: int) -> Any:
    return np.int32 if shift < 16 else np.int64


def _keys(first: Indices, second: Indices, shift: int) -> Indices:
    """Negative for a pair with INFINITE."""
    keys = np.minimum(first, second).astype(_key_type(shift), copy=False)
    keys <<= shift
    keys |= np.maximum(first, second)
    return keys


def _unpacked(room: Indices, filled: int, dropped: Indices, shift: int) -> Indices:
    """The distinct keys in ``room[:filled]`` but those dropped, as pairs that take over `room`."""
    keys, count = room[:filled], 0
    keys.sort()
    kept = keys >= 0
    kept[1:] &= keys[1:] != keys[:-1]
    if len(dropped):
        dropped.sort()
        places = np.minimum(keys.searchsorted(dropped), filled - 1)
        kept[places[keys[places] == dropped]] = False
    for block in blocks(filled, _BLOCK):
        part = keys[block].compress(kept[block])
        keys[count : count + len(part)] = part
        count += len(part)
    del keys  # Resizing may move the memory under a view.
    room.resize((count, 2), refcheck=False)
    room = room.astype(np.int64, copy=False)
    for block in reversed(blocks(count, _BLOCK)):
        part = room.ravel()[block].copy()
        room[block, 0], room[block, 1] = part >> shift, part & (1 << shift) - 1
    return room
