# Judge every item.
rule: all
cap: null
