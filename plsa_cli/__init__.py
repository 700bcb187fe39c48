"""Probabilistic latent semantic analysis: topics, search, clustering and recommendation.

Start with `train` or `load`, which give a `TopicModel`, or with the scikit-learn transformer `PLSA`.
"""

# Importing `typing` for this would double the time that importing the package takes.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from plsa_cli.api.estimator import PLSA
    from plsa_cli.api.topic_model import TopicModel, load
    from plsa_cli.api.training import sweep, train
    from plsa_cli.errors import LockedError, PlsaError, UnknownNameError, UsageError

__version__ = "2.0.0"
__all__ = ["PLSA", "TopicModel", "load", "sweep", "train"]
__all__ += ["LockedError", "PlsaError", "UnknownNameError", "UsageError"]
_MODULES = {"PLSA": "api.estimator", "TopicModel": "api.topic_model", "load": "api.topic_model"}
_MODULES |= {"sweep": "api.training", "train": "api.training"}

if not TYPE_CHECKING:
    __dir__ = __all__.copy

    def __getattr__(name: str) -> object:
        """Import a public name when it is first used, so that importing the package loads nothing."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__(f"{__name__}.{_MODULES.get(name, 'errors')}", fromlist=[name]), name)
