"""Recommendation: the scorers, the reranker that blends them, and predicted ratings."""
