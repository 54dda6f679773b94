"""A page's verdicts on all its fields, since one field's can cast doubt on another's."""

from collections.abc import Hashable, Sequence

from traverse.base.schema import Field
from traverse.templates.evidence import REFUSALS
from traverse.templates.lists import lists_of, steps
from traverse.templates.state import GIVEN, NOT_GIVEN, Learned, Reading, is_learnable
from traverse.templates.verdicts import FieldJudge, Verdict


class Judge:
    """Gives the verdicts on the fields that rules could answer."""

    def __init__(self, schema: Sequence[Field], learned: Learned) -> None:
        self._fields = learned.fields
        paths = [field["path"] for field in schema if is_learnable(field) and field["path"] in learned.fields]
        self._judges = {path: FieldJudge(learned, path) for path in paths}
        self._lists = [listed for listed in lists_of(schema) if listed[0] in learned.fields]
        self._said: dict[tuple[str, str], str] = {}

    def verdicts(self, reading: Reading) -> dict[str, Verdict]:
        verdicts = {path: judge.verdict(reading) for path, judge in self._judges.items()}
        absent = [path for path, verdict in verdicts.items() if not (verdict.rule or verdict.doubts)]
        for path, verdict in verdicts.items():
            if verdict.rule and absent:
                verdicts[path] = self._without(absent, path, verdict)
        for paths in self._lists:
            # The model numbers items in its own way, so it answers all of a list's fields or none.
            if doubts := self._list_doubts(paths, verdicts):
                verdicts |= {path: Verdict(doubts=doubts) for path in paths if path in verdicts}
        return verdicts

    def _without(self, absent: Sequence[str], path: str, verdict: Verdict) -> Verdict:
        """A page that lacks a field may be about something else, as a listing is, though it has a heading too."""
        for other in absent:
            said = self._said_without(path, other)
            if GIVEN in said:
                continue
            if said.count(NOT_GIVEN) >= REFUSALS:
                return Verdict()
            return verdict._replace(doubts=verdict.doubts | {("without", other)})
        return verdict

    def _said_without(self, path: str, other: str) -> str:
        """What the model said of a field, on the examples that lack the other."""
        if (path, other) not in self._said:
            pairs = zip(self._fields[path].said, self._fields[other].said, strict=True)
            self._said[path, other] = "".join([own for own, others in pairs if others == NOT_GIVEN])
        return self._said[path, other]

    def _list_doubts(self, paths: Sequence[str], verdicts: dict[str, Verdict]) -> frozenset[Hashable]:
        if not all(path in verdicts for path in paths):
            return frozenset(["not learnable"])
        doubts = frozenset(doubt for path in paths for doubt in verdicts[path].doubts)
        starts = {path: outcome.starts for path in paths if (outcome := verdicts[path].outcome)}
        return doubts or frozenset(steps(starts).difference(self._fields[paths[0]].confirmed))
