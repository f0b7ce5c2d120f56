# A small model-written sample for the task's kind, which ships with Quorum.
name: sample
