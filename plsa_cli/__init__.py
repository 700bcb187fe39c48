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
__all__ = [
    "PLSA",
    "LockedError",
    "PlsaError",
    "TopicModel",
    "UnknownNameError",
    "UsageError",
    "load",
    "sweep",
    "train",
]
_MODULE_OF = {
    "PLSA": "api.estimator",
    "LockedError": "errors",
    "PlsaError": "errors",
    "TopicModel": "api.topic_model",
    "UnknownNameError": "errors",
    "UsageError": "errors",
    "load": "api.topic_model",
    "sweep": "api.training",
    "train": "api.training",
}

if not TYPE_CHECKING:

    def __dir__() -> list[str]:
        return list(__all__)

    def __getattr__(name: str) -> object:
        """Import a public name when it is first used, so that importing the package loads nothing."""
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = __import__(f"{__name__}.{_MODULE_OF[name]}", fromlist=[name])
        return getattr(module, name)
