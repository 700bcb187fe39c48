"""A trained model and an unfinished run, as plain typed data. `store.schema` says how they are stored."""

from plsa_cli.model.fit import FitConfig, Member, UpdateRule

# scikit-learn keeps a fitted `PLSA` as a pickle, and those of release 2.0.0 look for these classes here.
__all__ = ["FitConfig", "Member", "UpdateRule"]
