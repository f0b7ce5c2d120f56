path: google/flan-t5-base
engine: transformers
family: t5
# T5 was trained on this prefix, and has no chat format.
prompts:
  translation: "translate English to {language}: {source}"
# Outputs that repeat themselves to the token limit cost less when they share a batch.
batch_size: 150
