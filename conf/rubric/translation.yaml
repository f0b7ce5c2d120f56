instructions: >-
  Each output is a translation of `source` into the language that `language` names. Judge it as a
  professional translator would. Meaning weighs more than style. An output that is empty, cut off,
  left untranslated or in another language is a bad translation, and so is one that adds notes or
  alternatives.
dimensions:
  fluency: >-
    How natural and correct the output is as text in the target language, whatever the source says.
    5: a native writer could have written it. 4: one small slip. 3: clear, but awkward or with
    several errors. 2: hard to follow. 1: unreadable, or not in the target language.
  adequacy: >-
    How fully and exactly it carries the source's meaning, names, numbers and tone.
    5: all of it, with nothing added. 4: a nuance is lost. 3: a detail is wrong, missing or added.
    2: the main point is distorted. 1: little or none of the meaning is there.
  overall: >-
    How much work it needs before it can be published.
    5: none. 4: a light edit. 3: several corrections. 2: most of it must be rewritten.
    1: it must be translated again.
