# EuroLLM against Gemma 4 on FLORES+. It needs GPUs, access to FLORES+ and three API keys.
dataset: flores
language: german
models: [eurollm-22b]
anchor: gemma-4
judges: [anthropic, gemini, openai]
