# 48 GB of weights: one 80 GB GPU, or two of 48 GB with gpus: 2.
path: mistralai/Mistral-Small-3.2-24B-Instruct-2506
engine: vllm
family: mistral
gpus: 1
max_replicas: 2
max_model_len: 16384
options:
  tokenizer_mode: mistral
  config_format: mistral
  load_format: mistral
  language_model_only: true
