"""Looking for stored answers with as few requests to the blob store as will do."""

import json
from collections.abc import Sequence

from storage import keys
from tasks.runtime.context import Context
from tasks.state import sole_run
from tasks.state.previous_run import Copies
from traverse.engine.dispatch import Outcome
from traverse.engine.division import Division


class StoredAnswers:
    """Pins some answers' keys, and with `also_pin` other blobs in the same commit. `archive` holds them all."""

    def __init__(self, context: Context, answer_keys: Sequence[str], also_pin: Sequence[str] = ()) -> None:
        self.context = context
        self.archive = context.pin([*map(keys.answer, answer_keys), *also_pin])
        self._maybe_stored = sole_run.maybe_stored(context.ledger, context.run.id, answer_keys)

    def find(self, key: str, copies: Copies) -> Outcome | None:
        """The answer under one of the keys. `copies` are those that its page had in the previous run."""
        if key in copies.answers:
            return Outcome.from_json(json.loads(bytes(copies.answers[key])) | {"reused": False})
        return self.context.stored_answer(key, self.archive) if key in self._maybe_stored else None

    def find_division(self, key: str) -> Division | None:
        """The template's answer under one of the keys."""
        return self.archive.division(key, self.context.only_answers_of) if key in self._maybe_stored else None
