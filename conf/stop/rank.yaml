# Judge the pairs whose order is least certain, until the order is settled.
rule: rank
cap: 150
