"""Questions to a trained model: its topics, neighbours, search and clusters. One answer needs only numpy."""
