"""A run that release 0.1.0 started goes on as that planned it, and reads its data as that did.

Otherwise it would not find its items and verdicts again. No reader of data knows of this: the
loader here hands them inputs that they read as that release did, also where that was wrong.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from xml.etree.ElementTree import Element

from quorum.config.dataset import DatasetConfig
from quorum.config.kinds import KINDS
from quorum.config.plan import Stratum
from quorum.config.run import RunConfig
from quorum.config.task import Task
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.wording import listed
from quorum.datasets import cells, conversations
from quorum.datasets.columns import error_columns
from quorum.datasets.conversations import Conversation
from quorum.datasets.item_ids import ids_repeat
from quorum.datasets.layouts import lm_eval
from quorum.datasets.load import Dataset, assemble, read_entries
from quorum.datasets.loader import Loader
from quorum.io.tables import Row, Table
from quorum.pipeline.strata import judges_for, metrics_for
from quorum.pipeline.workload import Workload
from quorum.records.outputs import Item
from quorum.tables.stratum import StratumId


class LegacyWorkload(Workload):
    def read(self, job: RunConfig, languages: Sequence[str]) -> Dataset:
        return load_dataset(job.dataset, job.task, languages, job.source_language, job.context)

    def stratum_of(
        self, key: StratumId, job: RunConfig, dataset: Dataset, items: Sequence[Item]
    ) -> Stratum:
        """Every task had translation's metrics and default judge."""
        kind = KINDS["translation"]
        then = {
            "judges": judges_for(job, items, kind),
            "metrics": metrics_for(job, items, kind),
            "reference_models": (),
            "checks_all": False,
        }
        return super().stratum_of(key, job, dataset, items).model_copy(update=then)

    def shown_columns(self, key: StratumId) -> tuple[str, ...]:
        if shown := super().shown_columns(key):
            self.notes.append(
                f"This run started without showing {listed(shown)} to judges, and goes on so. "
                "Start a new run_id to show them what the models saw."
            )
        return ()

    def refuse(self, problem: str) -> None:
        self.notes.append(f"This run goes on with a setting that a new run would refuse. {problem}")


def load_dataset(
    config: DatasetConfig, task: Task, languages: Sequence[str], source: str | None, context: int
) -> Dataset:
    loader = _Loader(config, task, languages, source)
    # `language=pt-BR` meant Portuguese, and a column that a prompt used could be a system's.
    loader.locales, loader.inputs = {}, set()
    read_entries(loader)
    # Prompts named a locale only where ids repeat from one locale to another.
    for entries in grouped(loader.entries, attrgetter("direction")).values():
        is_named = ids_repeat(entries, attrgetter("locale"))
        for entry in entries:
            named = is_named and entry.locale and _locale_label(entry.locale)
            entry.variety = named or entry.variety or entry.language.name.title()
    return replace(assemble(loader, context), unread=None)


@cache
def _locale_label(locale: str) -> str:
    """Unlike `variety_name`, it leaves out the script."""
    import langcodes

    code, _, region = locale.partition("-")
    return langcodes.Language.make(code, territory=region).display_name()


class _Loader(Loader):
    def refuse(self, error: QuorumError) -> None:
        self.notes.append(f"This run goes on with data that a new run would refuse. {error}")

    def read_table(self, path: str) -> Table:
        table = _without_errors(super().read_table(path))
        for row in table.rows if lm_eval.matches(table) else ():
            _flatten_prompt(row)
        return table

    def as_table(self, rows: Iterable[Mapping[str, object]], name: str) -> Table:
        return _without_errors(super().as_table(rows, name))

    def read_xml(self, path: str) -> Element:
        """Tracked deletions, and files that are not to be translated, were read like the rest."""
        root = super().read_xml(path)
        for element in (*root.findall("file"), *root.iter("mrk")):
            element.attrib.pop("translate", None)
            element.attrib.pop("mtype", None)
        return root

    def conversation(self, row: Row, column: str) -> Conversation:
        """A message counted by its role alone, also one about a tool, and none was history."""
        turns, replies, preamble = [], [], ""
        for message in conversations.messages(row, column):
            role, text = conversations.role_of(message), conversations.text_of(message, row, column)
            if role == "user":
                turns.append((role, preamble + text))
                preamble = ""
            elif role == "system" and text:
                preamble += f"{text}\n\n"
            elif role == "assistant":
                replies.append((role, text))
        return Conversation(turns + replies)


def _without_errors(table: Table) -> Table:
    """A column of errors was metadata like any other. It keeps its heading, under another name."""
    names = {column: f"({column})" for column in error_columns(table)}
    headings = {names.get(column, column): text for column, text in table.headings.items()}
    rows = [
        replace(row, cells={names.get(column, column): cell for column, cell in row.cells.items()})
        for row in table.rows
    ]
    return Table(table.path, tuple(headings), rows, headings)


def _flatten_prompt(row: Row) -> None:
    """The messages that lm-eval logged for a chat API were read as Python prints them."""
    for column in (name for name in row.cells if name.lower() == "arguments"):
        match cells.structure(row[column]):
            case {"gen_args_0": {"arg_0": prompt, "arg_1": rest}} | [[prompt, rest, *_], *_]:
                row.cells[column] = json.dumps([[str(prompt), rest]])
