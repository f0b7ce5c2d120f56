# A chat model small enough for a CPU. It writes English only.
path: HuggingFaceTB/SmolLM2-135M-Instruct
engine: transformers
family: smollm
