kind: instruction
prompt: "{source}"
sampling:
  temperature: 0.7
  max_tokens: 2048
rubric: instruction
