# 52 GB of weights: one 80 GB GPU, or two of 48 GB with gpus: 2.
path: google/gemma-4-26B-A4B-it
engine: vllm
family: gemma
gpus: 1
max_replicas: 2
max_model_len: 16384
chat_template_kwargs:
  enable_thinking: false
options:
  language_model_only: true
