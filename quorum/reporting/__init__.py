"""Reports and exports, derived from facts."""
