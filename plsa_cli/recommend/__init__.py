"""Recommendation: the signals, their blend, and predicted ratings. A query imports only numpy."""

SIGNALS = "blend", "topics", "neighbours", "minhash", "covisitation", "items"
