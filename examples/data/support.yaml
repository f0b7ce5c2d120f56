kind: instruction
system: You answer the customers of an online shop. Reply in {language}, in at most four sentences.
prompt: "{source}"
sampling:
  temperature: 0.7
  max_tokens: 300
rubric:
  instructions: Each output answers the customer's message in `source`.
  dimensions:
    tact: "5: warm and direct. 3: correct but cold. 1: rude."
    overall: "5: could be sent as it is. 3: needs corrections. 1: unusable."
checks:
  - type: wrong_language
  - type: length
    max_chars: 600
