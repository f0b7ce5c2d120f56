# Judge the pairs whose order is least certain, until the order is settled or the items are spent.
rule: rank
# Close pairs take many more items than the average pair.
cap: 1000
mean_items: 80
