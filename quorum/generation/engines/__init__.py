"""Engines that load a model's weights and complete prompts. One file each, imported on demand."""
