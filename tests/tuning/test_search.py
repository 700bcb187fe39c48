"""The one search for settings, on scores that are given by a formula."""

import pytest

from plsa_cli.em.session import Session
from plsa_cli.model.choices import TopicParams, TrialResult
from plsa_cli.options.training import Settings
from plsa_cli.tuning.search import BETAS, Search

START = TopicParams(8, beta=0.85)
SIZES = 2, 4, 8, 16, 32


@pytest.fixture
def session(workspace):
    return Session(Settings(), workspace)


def search_of(session, measure, name="test", **options):
    return Search(name, session, measure, "score {:.2f}".format, **options)


def by_size(scores):
    """A measure that looks up the score by the number of topics."""
    return lambda params: TrialResult(scores[params.topics])


def sizes_tried(session):
    return [trial.params["topics"] for trial in session.trials]


@pytest.mark.parametrize("peak", [0.5, 0.7, 0.85, 1.0])
def test_climbing_finds_a_peak_on_either_side(session, peak):
    search = search_of(session, lambda params: TrialResult(-abs(params.beta - peak)))
    assert search.climb(START, "beta", BETAS) == START._replace(beta=peak)


@pytest.mark.parametrize("lowest_sound", [0.75, 0.95])
def test_the_search_backs_away_from_collapse_however_well_it_scores(session, lowest_sound):
    def measure(params):
        duplicates = 0.0 if params.beta >= lowest_sound else 0.9
        return TrialResult(score=-params.beta, duplicates=duplicates)

    assert search_of(session, measure).best_beta(START).beta == lowest_sound


def test_when_every_beta_collapses_the_least_collapsed_wins(session):
    search = search_of(session, lambda params: TrialResult(score=-params.beta, duplicates=1.5 - params.beta))
    best = search.best_beta(START)
    assert best.beta == 1
    assert "(collapsed)" in search.reason(best)


@pytest.mark.parametrize(("grid", "best", "tried"), [(SIZES, 16, {8, 16, 32}), (SIZES[::-1], 4, {8, 4, 2})])
def test_the_order_of_the_grid_says_which_way_to_go_first(session, grid, best, tried):
    search = search_of(session, by_size({2: 1, 4: 3, 8: 2, 16: 3, 32: 1}))
    assert search.climb(START, "topics", grid).topics == best
    assert set(sizes_tried(session)) == tried


def test_a_start_between_the_values_of_the_grid_can_win(session):
    search = search_of(session, lambda params: TrialResult(-abs(params.topics - 11)))
    assert search.climb(START._replace(topics=11), "topics", SIZES).topics == 11
    assert sorted(sizes_tried(session)) == [8, 11, 16]


def test_an_empty_grid_needs_no_trial(session):
    assert search_of(session, by_size({})).climb(START, "topics", []) == START


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("least_gain", "best"), [(0, 32), (0.001, 16), (0.1, 8)])
def test_a_step_must_gain_more_than_noise(session, sign, least_gain, best):
    gain_by_size = {4: -0.5, 8: 0, 16: 0.01, 32: 0.0101}
    scores = {size: sign + gain for size, gain in gain_by_size.items()}
    search = search_of(session, by_size(scores), least_gain=least_gain)
    assert search.climb(START, "topics", SIZES).topics == best


def test_best_of_tries_every_value_and_the_first_wins_a_tie(session):
    search = search_of(session, by_size({2: 1, 4: 3, 8: 0, 16: 3, 32: 2}))
    best = search.best_of(START, "topics", SIZES)
    assert best.topics == 4
    assert sizes_tried(session) == list(SIZES)
    assert search.reason(best).startswith("topics 4, weights raw, beta 0.85,")
    assert search.reason(best).endswith("held-out score 3.00, chosen among 5 tried")


def test_a_stopped_search_goes_on_without_repeating_a_trial(session):
    measured = []

    def measure(params):
        measured.append(params.topics)
        return TrialResult(params.topics)

    def stop(has_advanced):
        assert has_advanced
        raise KeyboardInterrupt

    session.pause = stop
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            search_of(session, measure).climb(START, "topics", SIZES)
    search = search_of(session, measure)
    assert search.climb(START, "topics", SIZES).topics == 32
    assert sorted(measured) == [8, 16, 32]
    assert len(search.tried) == 3


def test_searches_of_different_names_share_no_trials(session):
    assert search_of(session, by_size({8: 1}), "one").result(START).score == 1
    assert search_of(session, by_size({8: 2}), "other").result(START).score == 2
