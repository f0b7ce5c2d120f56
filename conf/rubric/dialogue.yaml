instructions: >-
  `source` holds a user's scripted turns. Each output is the whole conversation, with the
  assistant's reply to each turn. Judge only the assistant's replies, taken together. They should be
  in the language that `language` names, unless the user asks for another. Length earns nothing by
  itself, and an empty or cut-off reply is a bad one.
dimensions:
  helpfulness: >-
    Whether each reply is correct and does what its turn asks.
    5: every reply. 4: one small lapse. 3: one reply fails. 2: most fail. 1: all fail.
  coherence: >-
    Whether later replies respect what was said before: facts, constraints and corrections.
    5: always. 4: a minor detail is lost. 3: something that matters is forgotten or contradicted.
    2: that happens repeatedly. 1: each turn is treated as if it stood alone.
  fluency: >-
    How natural and correct the language is, and whether the form of address stays the same.
    5: a native speaker could have written it. 4: one small slip. 3: clear, but awkward or mixed
    with another language. 2: hard to follow. 1: unreadable, or in the wrong language.
  overall: >-
    How well the conversation served the user.
    5: fully. 4: with small flaws. 3: in part. 2: barely. 1: not at all.
