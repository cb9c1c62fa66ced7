"""The public functions."""
from dualflat.divergences.closed import closed_form, has_closed_form
from dualflat.divergences.kinds import NAMES, named
from dualflat.runtime.errors import one_of


def resolve(name, *, alpha=None):
    one_of(name, NAMES, "name")
    return named(name, alpha)


def f_divergence(p, q, name="kl", *, alpha=None):
    kind = resolve(name, alpha=alpha)
    if not has_closed_form(kind):
        raise NotImplementedError(name)
    return closed_form(p, q, kind)[()]


def pairwise(p, q=None, name="kl", *, alpha=None):
    return f_divergence(p.reshape(-1, 1), (p if q is None else q).reshape(-1), name, alpha=alpha)
