"""The JSON in a model's text, apart from the reasoning and the prose around it."""

import json
import re

from traverse.base.patterns import lazy_re
from traverse.providers.digits import read_decimal, read_whole

# Models copy an excerpt's line breaks into a JSON string unescaped.
DECODER = json.JSONDecoder(strict=False, parse_int=read_whole, parse_float=read_decimal)
_TAG = "(?:think|thinking|thought)"
_OPENED_REASONING = lazy_re(rf"\A\s*<{_TAG}>.*?(?:</{_TAG}>|\Z)", re.DOTALL)
# An empty list is JSON only where nothing follows it: prose uses one as a tick box.
_JSON_START = r"""\{\s*+(?:["'}]|\w+:|\Z)|\[\s*+[{\["0-9]|\[\s*+\](?=\s*+(?:\Z|```|<\|))"""
_NEXT = lazy_re(rf"(?P<reasoned></{_TAG}>)|{_JSON_START}")
_BREAK = lazy_re(rf"\n|```|</{_TAG}>")
_WRAPPERS = ("```", "```json", "<tool_call>")
_ANSWER_LIKE = lazy_re(r"""\b(?:proposals|fieldPath)\\?["']?\s*:|\A\[\s*\]\Z""")
# The decoder counts lines from the start of the text for each fault.
_MOST_VALUES = 1000


def json_in(content: str, truncated: bool) -> list[str]:
    """The source of each value, whole or broken, that is offered as an answer.

    A chat template may open the reasoning in the prompt, so a closing tag alone ends it too. Values are stepped over,
    which keeps a tag inside one of their strings from counting.
    """
    content, reasoned = _OPENED_REASONING.subn("", content)
    found: list[str] = []
    position = 0
    for _ in range(_MOST_VALUES):
        mark = _NEXT.search(content, position)
        if not mark:
            break
        if mark["reasoned"]:
            found = []
            position = mark.end()
            reasoned = True
            continue
        before = content[position : mark.start()]
        position = _end_of_value(content, mark.start(), truncated)
        # JSON that a sentence merely mentions is no answer, but it may take back an earlier one.
        if found or _sets_apart(before):
            found.append(content[mark.start() : position])
    else:
        return [""]
    # Text that was cut in prose, and had prose before its JSON, may be reasoning that never reached its closing tag.
    if truncated and not reasoned and content[position:].strip("` \n") and found:
        lead = content[: content.index(found[0])].strip().lower()
        found = found if lead in ("", *_WRAPPERS) else []
    return [source for source in found if _ANSWER_LIKE.search(source)] or found


def _sets_apart(before: str) -> bool:
    return not before.rpartition("\n")[2].strip() or before.rstrip().lower().endswith(_WRAPPERS)


def _end_of_value(content: str, start: int, truncated: bool) -> int:
    """A broken value ends with the line of its fault, or at a fence or tag on that line."""
    try:
        return DECODER.raw_decode(content, start)[1]
    except json.JSONDecodeError as error:
        rest = None if truncated and error.msg.startswith("Unterminated") else _BREAK.search(content, error.pos)
        return rest.start() if rest else len(content)
    except (ValueError, RecursionError):
        return len(content)
