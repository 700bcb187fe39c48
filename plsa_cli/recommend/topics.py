"""p(item|user): the sum over z of p(item|z) p(z|user), averaged over the ensemble."""

from collections.abc import Sequence

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.recommend.audience import Audience


class Topics:
    def __init__(self, weights: Sequence[float]) -> None:
        """`weights` has one for each member."""
        self._weights = np.float32(weights) / np.float32(sum(weights))

    def scores(self, audience: Audience, users: Array) -> Array:
        terms = (
            (weight * member.p_z_given_d[users]) @ member.p_w_given_z[:].T
            for weight, member in zip(self._weights, audience.members, strict=True)
        )
        total = next(terms)
        for term in terms:
            total += term
        return total

    def shares(self, audience: Audience, user: Array, items: Array) -> Array:
        """p(z|user) is the mean of the posteriors of the user's items, so each has its part of the sum."""
        taken = audience.taken(user).columns
        shares = np.zeros((len(taken), len(items)))
        for weight, member in zip(self._weights, audience.members, strict=True):
            joint = member.p_w_given_z[taken] * member.p_z_given_d[user].astype(float)
            shares += weight * (joint / joint.sum(axis=1, keepdims=True)) @ member.p_w_given_z[items].T
        return shares
