path: google/flan-t5-base
engine: transformers
family: t5
# T5 was trained on this prefix, and has no chat format.
prompts:
  translation: "translate English to {language}: {source}"
# Enough for a long sentence. Past that, this model is only repeating itself.
max_tokens: 128
# Such outputs cost less when they share a batch.
batch_size: 150
