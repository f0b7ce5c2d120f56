"""The models on one measure, best first: what the summary and a paper's tables are made of."""
