# Five open models against Gemma 4 in all 26 languages. See `quorum plan experiment=eu26` first.
dataset: flores
language: all
models: [eurollm-22b, mistral-small, ministral-3, llama-3-8b, phi-4]
anchor: gemma-4
judges: [anthropic, gemini, openai]
