# 141 GB of weights: four GPUs of 48 GB or more. Gated: accept its licence and set HF_TOKEN.
path: meta-llama/Llama-3.3-70B-Instruct
engine: vllm
family: llama
gpus: 4
max_replicas: 2
max_model_len: 16384
