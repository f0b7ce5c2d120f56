kind: dialogue
prompt: "{source}"
sampling:
  temperature: 0
  max_tokens: 512 # for each reply
rubric: dialogue
