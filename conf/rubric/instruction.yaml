instructions: >-
  Each output answers the request in `source`. It should be in the language that `language` names,
  unless the request asks for another. Judge what it gives the person who asked. Length and
  formatting earn nothing by themselves, and an empty or cut-off answer is a bad one.
dimensions:
  correctness: >-
    Whether its facts, reasoning and code are right.
    5: no error. 4: a slip that does no harm. 3: an error that the reader must catch.
    2: the main claim is wrong. 1: nothing can be relied on.
  compliance: >-
    Whether it does all that was asked, within the stated constraints.
    5: all of it. 4: a small point is missed. 3: a part or a constraint is missed.
    2: most is missed. 1: it does not address the request.
  fluency: >-
    How natural and correct its language is.
    5: a native writer could have written it. 4: one small slip. 3: clear, but awkward or mixed with
    another language. 2: hard to follow. 1: unreadable, or in the wrong language.
  overall: >-
    How well it serves the person who asked.
    5: usable as it is. 4: usable after a light edit. 3: partly useful. 2: of little use.
    1: useless or misleading.
