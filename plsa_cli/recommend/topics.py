"""p(item|user): the sum over z of p(item|z) p(z|user), averaged over the ensemble."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import iadd

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.model import Member
from plsa_cli.recommend.audience import Audience

_ALL = slice(None)


class Topics:
    def __init__(self, weights: Sequence[float]) -> None:
        """`weights` has one for each member."""
        self._weights = [weight / sum(weights) for weight in weights]

    def scores(self, audience: Audience, users: Array, items: Array | slice = _ALL) -> Array:
        return reduce(
            iadd, (mixes @ member.p_w_given_z[items].T for mixes, member in self._mixes(audience, users))
        )

    def ceilings(self, audience: Audience, users: Array, factors: Array) -> Array:
        """For each item, a bound on its score times the user's factor that holds for all `users`."""
        pairs = self._mixes(audience, users)
        return reduce(
            iadd, (member.p_w_given_z[:] @ (mixes * factors[:, None]).max(axis=0) for mixes, member in pairs)
        )

    def shares(self, audience: Audience, user: Array, items: Array) -> Array:
        """p(z|user) is the mean of the posteriors of the user's items, so each has its part of the sum."""
        taken = audience.taken(user).columns
        shares = np.zeros((len(taken), len(items)))
        for weight, member in zip(self._weights, audience.members, strict=True):
            joint = member.p_w_given_z[taken] * member.p_z_given_d[user].astype(float)
            shares += weight * (joint / joint.sum(axis=1, keepdims=True)) @ member.p_w_given_z[items].T
        return shares

    def _mixes(self, audience: Audience, users: Array) -> Iterator[tuple[Array, Member]]:
        for weight, member in zip(self._weights, audience.members, strict=True):
            yield weight * member.p_z_given_d[users], member
