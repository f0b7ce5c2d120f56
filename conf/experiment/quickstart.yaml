# Two small models on the CPU, judged by chrF. It needs no key.
# These models stand in wherever neither the user nor the data set's file names any.
models: [flan-t5-base]
anchor: t5-small
