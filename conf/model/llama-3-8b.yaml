# 16 GB of weights: one GPU of 24 GB or more. Gated: accept its licence and set HF_TOKEN.
path: meta-llama/Llama-3.1-8B-Instruct
engine: vllm
family: llama
gpus: 1
max_replicas: 2
max_model_len: 16384
