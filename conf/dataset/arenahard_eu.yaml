# Arena-Hard's prompts, machine-translated by OpenEuroLLM. For task=instruction.
name: arenahard_eu
id: openeurollm/ArenaHard-EU-v0
subset: "{iso639_3}"
split: train
revision: null
