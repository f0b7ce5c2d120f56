kind: dialogue
prompt: "{source}"
sampling:
  temperature: 0.7
  max_tokens: 512 # for each reply
rubric: dialogue
