from hypothesis import HealthCheck, Phase, settings

# Every run tries the same examples, and an example is a whole training, so there are few.
settings.register_profile(
    "invariants",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=12,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("invariants")
