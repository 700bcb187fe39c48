"""Learning the blend's weights from the held-out interactions of a log.

The scorers put candidates forward for each judged user, and a softmax regression learns to pick the held-out
items among them. On a split in time, a second regression learns which of a user's items are taken again: the
repeats.

The blend is that combination of scorers, and an input is a score that one of them gives the regression. A
judged user is one who has held-out items. A candidate is a hit if it is held out, and otherwise a miss. The
even weights, in which all inputs count alike, are the regression's prior.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.evaluate.ranking import grades_of, ndcg
from plsa_cli.model.fit import Member
from plsa_cli.model.scoring import RerankerParams
from plsa_cli.recommend.batch import SPARSE_USERS
from plsa_cli.recommend.candidates import CANDIDATES, INPUTS, BlendInputs, Candidates
from plsa_cli.recommend.features import PairFacts, even_weights, feature_names
from plsa_cli.recommend.item_tables import Pause
from plsa_cli.runtime.arrays import Array, blocks, offsets_of
from plsa_cli.runtime.ranking import Ranking, best_of, ranks
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.tuning.folds import TOP, Fold
from plsa_cli.tuning.softmax import USUAL_RIDGE, softmax_regression

# For each scorer, the names of the inputs that it gives the regression, in the order of their columns.
ScorerInputs = dict[str, list[str]]

# The users x items that one task scores, and the memory that it needs for each score.
_BLOCK_SCORES = 1 << 20
_BYTES_PER_SCORE = 40
# However small the catalogue is, a user's candidates cost as much as this many scores.
_LEAST_SCORES_PER_USER = 4 * CANDIDATES
# The features of this many candidates are computed at a time.
_FEATURE_BLOCK = 1 << 12

# To fit faster, the misses beyond a user's leading candidates are thinned: one stands for so many.
_N_LEADING = 40
_THINNING = 4
# The items that a user already has are thinned likewise, to about this many at most.
_MOST_SEEN_ITEMS = 300
# One period is unlike the next, so on a split in time the weights are held closer to the even ones.
_TIMED_RIDGE = 20.0
# A split in time with fewer judged users than this cannot show that a scorer is useless.
_FEWEST_USERS_TO_DROP = 2000


class Examples(NamedTuple):
    """The candidates of a block of users. `pairs`, `rows` and `items` have an entry for each candidate."""

    pairs: PairFacts
    # The user's place in the block. These are sorted, and a user's likeliest new items come first.
    rows: Array
    items: Array
    # The block's users x items: what they should be given.
    held_out: CSR

    def gains(self) -> Array:
        """Each candidate's held-out weight, or 0 for a miss."""
        return grades_of(self.rows, self.items, self.held_out)


class UserExamples(NamedTuple):
    """For a block of users: candidates that are new to them and, on a split in time, the items they have."""

    new: Examples
    seen: Examples | None


class _Sample(NamedTuple):
    """The candidates of a block that are fitted on, and what the regression needs to know of each."""

    # Places among the block's candidates.
    places: Array
    # How much each counts as chosen: its held-out weight over the user's ideal DCG, so 0 for a miss.
    targets: Array
    # The logarithm of the number of candidates that each stands for. It is added to the logit.
    base_logits: Array


class _Blend(NamedTuple):
    """A fitted blend, and two measures of it."""

    params: RerankerParams
    ndcg: float
    # Akaike's criterion in nats: the loss, plus what so many weights would gain by chance.
    aic: float


class _RepeatRows(NamedTuple):
    """The arguments of the regression for repeats, each with an entry for each choice that a user has.

    `rows` has the user of each choice, and the last two are as in `_Sample`.
    """

    features: Array
    rows: Array
    targets: Array
    base_logits: Array


def examples_of(
    fold: Fold, sources: BlendInputs, members: list[Member], workspace: Workspace
) -> Iterable[UserExamples]:
    """The candidates that `sources` put forward for the judged users of `fold`, a block at a time.

    `members` are the topic models that were fitted to the fold.
    """
    batch = fold.batch(members).for_scoring(len(fold.users), sources.can_be_sparse)

    def of_block(block: slice) -> UserExamples:
        candidates = Candidates(sources, fold.item_popularity, batch, fold.users[block])
        rows = candidates.best.rows.astype(np.int32)
        items = candidates.best.ids.astype(np.int32)
        held_out = fold.held_out.part(block.start, block.stop)
        new = Examples(candidates.pairs(rows, items), rows, items, held_out)
        if fold.repeats is None:
            return UserExamples(new, seen=None)
        seen_rows, seen_items = candidates.seen
        repeats = fold.repeats.part(block.start, block.stop)
        return UserExamples(new, seen=Examples(candidates.repeats(), seen_rows, seen_items, repeats))

    if batch.is_sparse:
        user_blocks = blocks(len(fold.users), size=SPARSE_USERS)
    else:
        scores_per_user = max(batch.n_items, _LEAST_SCORES_PER_USER)
        user_blocks = blocks(len(fold.users), scores_per_user, _BLOCK_SCORES)
    return workspace.threads.map(of_block, user_blocks, _BLOCK_SCORES * _BYTES_PER_SCORE)


def learned_reranker(
    inputs: ScorerInputs, examples: list[Examples], workspace: Workspace, pause: Pause
) -> tuple[RerankerParams, float]:
    """The blend of the scorers in `inputs`, and its NDCG on the `examples`.

    Each scorer in turn is left out, and stays out unless both NDCG and Akaike's criterion are then worse.
    `pause` is called at each step of a fit, and raises if the run must stop.
    """
    samples = [_sample_of(block) for block in examples]
    if not any(sample.targets.any() for sample in samples):
        return RerankerParams(list(inputs)), 0.0
    learner = _BlendLearner(inputs, examples, samples, workspace, pause)
    best = learner.learn(list(inputs))
    if learner.is_timed and learner.n_judged < _FEWEST_USERS_TO_DROP:
        return best.params, best.ndcg
    for left_out in inputs:
        remaining = [scorer for scorer in best.params.scorers if scorer != left_out]
        if not remaining:
            continue
        rival = learner.learn(remaining, best.params.weights)
        if rival.ndcg >= best.ndcg or rival.aic <= best.aic:
            best = rival
    return best.params, best.ndcg


class _BlendLearner:
    """Fits blends of any of the scorers to the same examples. `samples` has one for each block of those."""

    def __init__(
        self,
        inputs: ScorerInputs,
        examples: list[Examples],
        samples: list[_Sample],
        workspace: Workspace,
        pause: Pause,
    ) -> None:
        self._inputs = inputs
        self._examples = examples
        self._samples = samples
        self._workspace = workspace
        self._pause = pause
        self._rows = _rows_across_blocks(examples, samples)
        self._targets = np.concatenate([sample.targets for sample in samples])
        traits = np.concatenate([block.pairs.traits for block in examples])
        self._user_means = traits.mean(axis=0, dtype=float).astype(np.float32)
        self.is_timed = examples[0].pairs.trends is not None
        self.n_judged = sum(np.count_nonzero(block.held_out.lengths()) for block in examples)

    def learn(self, scorers: list[str], earlier_weights: dict[str, float] | None = None) -> _Blend:
        """Fit the blend of `scorers`, starting from the `earlier_weights` of a larger blend if given."""
        input_names = _input_names(self._inputs, scorers)
        names = feature_names(input_names, self.is_timed)
        guess = np.array([earlier_weights[name] for name in names]) if earlier_weights else None
        weights, loss = softmax_regression(
            features=self._sampled_features(scorers, len(names)),
            rows=self._rows,
            targets=self._targets,
            base_logits=np.concatenate([sample.base_logits for sample in self._samples]),
            prior=even_weights(input_names, self.is_timed),
            pause=self._pause,
            ridge=_TIMED_RIDGE if self.is_timed else USUAL_RIDGE,
            guess=guess,
            map_blocks=self._workspace.threads.map,
        )
        mean_activity, mean_mainstream = self._user_means.tolist()
        params = RerankerParams(
            scorers=scorers,
            weights=dict(zip(names, weights.tolist(), strict=True)),
            mean_activity=mean_activity,
            mean_mainstream=mean_mainstream,
        )
        # A weight gains one nat by chance if every hit counts 1. Here a hit counts as its target.
        chance_gain = len(weights) * (self._targets @ self._targets) / self._targets.sum()
        return _Blend(params, ndcg=self._mean_ndcg(scorers, weights), aic=loss + chance_gain)

    def _sampled_features(self, scorers: list[str], n_features: int) -> Array:
        """The sampled candidates of all blocks x the features of `scorers`."""
        features = self._workspace.zeros((len(self._rows), n_features), np.float32, hot=True)
        block_starts = offsets_of(np.array([len(sample.places) for sample in self._samples]))

        def fill(block_number: int) -> None:
            pairs = self._examples[block_number].pairs
            places = self._samples[block_number].places
            out = features[block_starts[block_number] :]
            for part in blocks(len(places), size=_FEATURE_BLOCK):
                out[part] = _features_of(pairs.take(places[part]), self._inputs, scorers, self._user_means)

        list(self._workspace.threads.map(fill, range(len(self._examples))))
        return features

    def _mean_ndcg(self, scorers: list[str], weights: Array) -> float:
        """The NDCG of ranking all candidates, and not only the sampled ones, by the features' `weights`."""
        weights = weights.astype(np.float32)

        def logits_of(pairs: PairFacts) -> Array:
            return _features_of(pairs, self._inputs, scorers, self._user_means) @ weights

        def total_ndcg(block: Examples) -> float:
            parts = blocks(len(block.rows), size=_FEATURE_BLOCK)
            logits = np.concatenate([logits_of(block.pairs.take(part)) for part in parts])
            ranking = best_of(Ranking(block.rows, block.items, logits), TOP)
            return ndcg(ranking, block.held_out, TOP).sum()

        with_candidates = [block for block in self._examples if len(block.rows)]
        return float(sum(self._workspace.threads.map(total_ndcg, with_candidates)) / self.n_judged)


def with_repeat_weights(params: RerankerParams, examples: list[UserExamples], pause: Pause) -> RerankerParams:
    """`params` with weights for the items that a user has, learned from the examples of a split in time.

    A logit under those weights is the log-odds of that item against all the user's new candidates together.
    """
    by_block = []
    first_row = 0
    for block in examples:
        assert block.seen is not None
        by_block.append(_repeat_rows(block.new, block.seen, params, first_row))
        first_row += len(block.seen.held_out)
    input_names = _input_names(INPUTS, params.scorers)
    weights, _ = softmax_regression(
        features=np.concatenate([block.features for block in by_block]),
        rows=np.concatenate([block.rows for block in by_block]),
        targets=np.concatenate([block.targets for block in by_block]),
        base_logits=np.concatenate([block.base_logits for block in by_block]),
        prior=even_weights(input_names, trends=True, repeats=True),
        pause=pause,
        ridge=_TIMED_RIDGE,
    )
    names = feature_names(input_names, trends=True, repeats=True)
    return params._replace(repeat_weights=dict(zip(names, weights.tolist(), strict=True)))


def _repeat_rows(new: Examples, seen: Examples, params: RerankerParams, first_row: int) -> _RepeatRows:
    """The choices of a block's users, who are numbered from `first_row`.

    A user chooses among the items that they have and one more option, "something new". Its features are all
    zero, and its gain is that of all their new candidates.
    """
    n_users = len(seen.held_out)
    gains = seen.gains()
    # Every repeat is kept. Of a user who has very many items, some misses stand for the rest.
    n_seen = np.bincount(seen.rows, minlength=n_users)
    stands_for = np.where(gains > 0, 1, 1 + n_seen[seen.rows] // _MOST_SEEN_ITEMS)
    kept = np.flatnonzero(ranks(seen.rows) % stands_for == 0)
    user_means = np.array([params.mean_activity, params.mean_mainstream], np.float32)
    features = _features_of(seen.pairs.take(kept), INPUTS, params.scorers, user_means)

    # Append each user's "something new", and then sort it in after that user's items.
    features = np.pad(features, ((0, n_users), (0, 0)))
    rows = np.append(seen.rows[kept], np.arange(n_users))
    gains = np.append(gains[kept], np.bincount(new.rows, new.gains(), n_users))
    base_logits = np.log(np.append(stands_for[kept], np.ones(n_users)))
    targets = gains / _ideal_dcg(seen.held_out.lengths() + new.held_out.lengths())[rows]
    order = np.argsort(rows, kind="stable")
    return _RepeatRows(
        features=features[order],
        rows=rows[order] + first_row,
        targets=targets[order],
        base_logits=base_logits[order],
    )


def _sample_of(examples: Examples) -> _Sample:
    """The candidates to fit on: those of the users who have a hit, with the trailing misses thinned."""
    rows = examples.rows
    rank = ranks(rows)
    gains = examples.gains()
    user_has_hit = np.bincount(rows, gains) > 0
    is_thinned = (rank >= _N_LEADING) & (gains == 0)
    survives_thinning = ~is_thinned | (rank % _THINNING == 0)
    places = np.flatnonzero(user_has_hit[rows] & survives_thinning)
    # As in NDCG, a user with many held-out items gains less from each.
    targets = gains / _ideal_dcg(examples.held_out.lengths())[rows]
    base_logits = np.where(is_thinned[places], np.log(_THINNING), 0.0)
    return _Sample(places=places, targets=targets[places], base_logits=base_logits)


def _rows_across_blocks(examples: list[Examples], samples: list[_Sample]) -> Array:
    """The user of each sampled candidate, where each block's users are numbered after the last block's."""
    first_rows = offsets_of(np.array([len(block.held_out) for block in examples]))[:-1]
    by_block = zip(examples, samples, first_rows, strict=True)
    return np.concatenate([block.rows[sample.places] + first_row for block, sample, first_row in by_block])


def _ideal_dcg(n_held_out: Array) -> Array:
    """For each user, the DCG of a list that starts with all their held-out items, each of gain 1."""
    discounts = 1 / np.log2(np.arange(TOP) + 2)
    return np.cumsum(discounts)[np.clip(n_held_out, 1, TOP) - 1]


def _input_names(inputs: ScorerInputs, scorers: list[str]) -> list[str]:
    return [name for scorer in scorers for name in inputs[scorer]]


def _features_of(pairs: PairFacts, inputs: ScorerInputs, scorers: list[str], user_means: Array) -> Array:
    """Pairs x features, from those columns of all the `inputs` that come from `scorers`."""
    is_used = np.array([scorer in scorers for scorer, names in inputs.items() for _ in names])
    return pairs._replace(inputs=pairs.inputs[:, is_used]).features(user_means)
