"""Asking judges: prompts, packs, replies, rate limits, faults, budget and batches."""

from quorum.records.base import Record
from quorum.records.calls import BatchMember, Call, Hold
from quorum.records.judgments import Judgment

# What this package writes to a store.
RECORDS: tuple[type[Record], ...] = (Judgment, Call, Hold, BatchMember)
