# A chat model small enough for a CPU. It writes English only.
path: HuggingFaceTB/SmolLM2-360M-Instruct
engine: transformers
family: smollm
