# Stop once a winner can be named, or the models are equivalent within the margin.
rule: decide
cap: 150
