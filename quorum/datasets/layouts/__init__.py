"""Other projects' file layouts, one module each.

A table layout has `matches(table)`, and `reshape(table, loader)`, which returns a plain table.
A file or folder that is not one table has a layout with `matches(path)` and `read(path, loader)`.
Those are listed in `quorum.datasets.files`.
"""

from quorum.datasets.layouts import (
    batches,
    chats,
    checklists,
    lighteval,
    lm_eval,
    mqm,
    nested_translations,
    wmt_documents,
)

# Every one that matches is applied, in this order.
TABLE_LAYOUTS = (
    mqm,
    lm_eval,
    lighteval,
    wmt_documents,
    nested_translations,
    checklists,
    chats,
    batches,
)
