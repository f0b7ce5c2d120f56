# Stop once the 95% Wilson interval of the win rate is narrow enough.
rule: precision
cap: 150
half_width: 0.08
