# 16 GB of FP8 weights: one GPU of 24 GB or more.
path: mistralai/Ministral-3-14B-Instruct-2512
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
