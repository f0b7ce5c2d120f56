kind: translation
system: >-
  You are a professional translator. Reply with the translation alone, without notes or
  alternatives.
# T5 models were trained on exactly these words, and chat models understand them too.
prompt: "translate English to {language}: {source}"
sampling:
  temperature: 0
  max_tokens: 512
rubric: translation
checks:
  - type: wrong_language
  - type: untranslated
  - type: numbers
  - type: placeholders
