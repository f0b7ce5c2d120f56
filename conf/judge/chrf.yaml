# A metric, not a model: character n-gram overlap with the reference. It needs no key.
provider: chrf
model: chrf
