"""Whatever happens from night to night, a name stays on its own theme or is set aside."""

import contextlib
import random
from pathlib import Path

import polars as pl
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import plsa_cli
from plsa_cli.api.naming import name_in_folder
from plsa_cli.options.queries import NameOptions
from tests.helpers import plsa
from tests.invariants.worlds import THEMES, new_folder, seeds, theme_shares, ticket

N_TOPICS = 4
HIDDEN = "(hidden)"
# A topic is named only if one theme has this much of it. It is still that theme's with the second share.
PURE = 0.75
STILL_ITS_OWN = 0.3
themes = st.sampled_from(list(THEMES))
topics = st.integers(0, N_TOPICS - 1)


class Nights(RuleBasedStateMachine):
    """An export of tickets with no ids, a model folder, and a model that a Python process holds on to.

    A topic's name is that of its theme, so the right place for a name can be told from the name.
    """

    def __init__(self):
        super().__init__()
        self.folder = contextlib.ExitStack()
        self.folder.enter_context(new_folder())
        self.rows = []
        self.hidden_themes = set()
        # The names that were given in the folder and have not been replaced since.
        self.given_names = set()
        self.held = None

    def teardown(self):
        self.folder.close()

    @initialize(seed=seeds, auto=st.booleans())
    def first_night(self, seed, auto):
        self.generator = random.Random(seed)
        self.auto = auto
        for theme in list(THEMES)[:N_TOPICS]:
            self.add_rows(theme, 20)
        self.train_cold(seed)
        self.name(0)
        self.hide(1)

    @rule(theme=themes, n_rows=st.integers(1, 30))
    def add_rows(self, theme, n_rows):
        self.rows[:0] = [(theme, ticket(theme, self.generator)) for _ in range(n_rows)]

    @rule(theme=themes, share=st.sampled_from([0.3, 1]))
    def drop_rows(self, theme, share):
        kept = [row for row in self.rows if row[0] != theme or self.generator.random() > share]
        self.rows = kept if len(kept) >= 20 else self.rows

    @rule(old=themes, new=themes)
    def replace_a_theme_and_train_warm(self, old, new):
        self.rows = [(new, ticket(new, self.generator)) if row[0] == old else row for row in self.rows]
        self.train_warm()

    @rule()
    def reorder_rows(self):
        self.generator.shuffle(self.rows)

    @rule()
    def train_warm(self):
        plsa_cli.train(self.export(), warm_start=True, force=True).save()

    @rule()
    def train_warm_by_the_command(self):
        plsa("train", self.export(), "--warm-start", "--force", "--snapshots", 1)
        plsa("tag", self.export())

    @rule(seed=seeds)
    def train_cold(self, seed):
        plsa_cli.train(self.export(), N_TOPICS, 30, auto=self.auto, seed=seed, force=True).save()

    @rule(topic=topics)
    def name(self, topic):
        if theme := self.theme_of(plsa_cli.load(), topic):
            self.rename_in_folder(topic, theme)

    @rule(topic=topics)
    def hide(self, topic):
        if theme := self.theme_of(plsa_cli.load(), topic):
            self.hidden_themes.add(theme)
            self.rename_in_folder(topic, HIDDEN)

    @rule()
    def load_in_python(self):
        self.held = plsa_cli.load()

    @precondition(lambda self: self.held)
    @rule(is_retrained=st.booleans())
    def save_from_python(self, is_retrained):
        if is_retrained:
            self.held = plsa_cli.train(self.export(), warm_start=self.held, force=True)
            self.assert_names_are_on_their_themes(self.held)
        self.held.save(force=True)

    @invariant()
    def names_are_on_their_themes_or_aside(self):
        if self.rows:
            model = plsa_cli.load()
            self.assert_names_are_on_their_themes(model)
            assert self.given_names <= {row.name for row in model.name()}

    def assert_names_are_on_their_themes(self, model):
        shares = theme_shares(model)
        for topic, name in model.name():
            if topic is not None:
                its_themes = self.hidden_themes if name == HIDDEN else {name}
                assert sum(shares[topic][theme] for theme in its_themes) >= STILL_ITS_OWN, (
                    name,
                    shares[topic],
                )

    def rename_in_folder(self, topic, name):
        self.given_names.discard(plsa_cli.load().topics()[topic].name)
        name_in_folder(Path("model"), NameOptions(topic, name))
        self.given_names.add(name)

    def theme_of(self, model, topic):
        shares = theme_shares(model)[topic]
        return next((theme for theme, share in shares.items() if share >= PURE), None)

    def export(self):
        pl.DataFrame({"region": "North", "text": [text for _, text in self.rows]}).write_csv("tickets.csv")
        return "tickets.csv"


TestNights = Nights.TestCase
TestNights.settings = settings(max_examples=20, stateful_step_count=14)
