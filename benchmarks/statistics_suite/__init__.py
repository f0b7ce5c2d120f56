"""Error rates, coverage and savings of the stop rules and statistics. Every figure is seeded."""
