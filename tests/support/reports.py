"""Runs with scripted results, for the tests of reports."""

from quorum.config.judge import JudgeConfig
from quorum.records.judgments import Missing
from tests.support.runs import by_score, stored_run

EVERY_ITEM = {"rule": "all", "cap": None}
CHRF = JudgeConfig(name="chrf", provider="chrf", model="chrf")
HOSTILE = [
    "</script><script>window.broken = true</script>",
    '<img src="missing.png" onerror="window.broken = true"><b>bold</b> &amp; <!--',
    "a | b \\| c `code` *stars* _under_ [link](page.html) ~~gone~~",
    "=1+1",
    "[bold red]rich[/] :smile: {{ 7 * 7 }} $x$",
]
_WORTH = {"w": 4, "t": 3, "l": 2, "m": None}


def scripted(results, model="ours", anchor="theirs"):
    """Outputs on which `fair` gives the model a win, loss, tie or no verdict, per letter."""
    return {
        anchor: [f"{item} 0 t" for item in range(len(results))],
        model: [f"{item} 1 {letter}" for item, letter in enumerate(results)],
    }


fair = by_score(lambda source, text: _WORTH[text[-1]])


def metric(question):
    if question.b is not None:
        return fair(question)
    worth = _WORTH[question.a[-1]]
    return Missing("no_reference") if worth is None else {"chrf": 20.0 * worth}


def scripted_run(location, results, judges=None, **settings):
    """`results` are letters for `scripted`, or such letters by language."""
    by_language = {"german": results} if isinstance(results, str) else results
    outputs = {language: scripted(letters) for language, letters in by_language.items()}
    judges = {"judge": fair} if judges is None else judges
    return stored_run(location, outputs, judges, **{"stop": EVERY_ITEM, **settings})


def change_plan(store, **changes):
    store.save_plan(store.plan().model_copy(update=changes))


def hostile_run(location):
    """Every name and text that a user or a model can choose is markup of some kind."""
    model, anchor, name = HOSTILE[0], HOSTILE[2], HOSTILE[1]
    rows = [
        {"item_id": text, "language": "german", "source": text, "reference": text}
        | {"system": system, "output": output}
        for text in HOSTILE
        for system, output in ((anchor, "plain"), (model, text))
    ]

    def judge(question):
        reason = {"justification": question.source}
        if question.b is None:
            return {"scores": dict.fromkeys(question.rubric.dimensions, 3.0), **reason}
        return {"winner": "B" if question.a == "plain" else "A", **reason}

    store = stored_run(location, rows, {name: judge}, task=HOSTILE[4])
    change_plan(store, notes=tuple(HOSTILE), problems=tuple(HOSTILE), command="``` " + HOSTILE[1])
    return store
