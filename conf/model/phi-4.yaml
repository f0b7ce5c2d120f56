# 29 GB of weights: one GPU of 40 GB or more.
path: microsoft/phi-4
engine: vllm
family: phi
gpus: 1
max_replicas: 2
max_model_len: 16384
