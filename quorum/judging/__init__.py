"""From questions to judgments: packing, providers, limits, retries and money."""
