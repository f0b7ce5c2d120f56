# 45 GB of weights: one 80 GB GPU, or two of 48 GB with gpus: 2.
path: utter-project/EuroLLM-22B-Instruct-2512
engine: vllm
family: eurollm
gpus: 1
max_replicas: 2
max_model_len: 16384
