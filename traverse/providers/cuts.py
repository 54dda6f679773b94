"""Evidence that an answer is incomplete for another reason than its own length."""

from traverse.base.patterns import lazy_re
from traverse.providers.content import json_in
from traverse.providers.parser import Completion

# Tokenizers split text at least this finely before they merge its bytes, so a piece costs a token or more.
_PIECE = lazy_re(r"[\u3040-\u9fff\uac00-\ud7af]{1,2}|[^\w\s]?[^\W\d_\u3040-\u9fff\uac00-\ud7af]+|\d{1,3}|[^\w\s]+")
# A rule, padding or a row of dots takes few tokens for its length.
_FILLER = lazy_re(r"[\W_]{4,}|(\w)\1{3,}")
# Ollama keeps a whole context, or one token less, or half of one and half of the few tokens that it never drops.
_OLLAMA_CUTS = frozenset(2**power + extra for power in range(11, 21) for extra in (-1, 0, 2, 3))
_SLACK = 8


def prompt_was_cut(completion: Completion, sent: str) -> bool:
    """Whether the server counted the size of a context, for a prompt that must be longer than that.

    A cache does not lower the count. Ollama gives `numPromptInputs`, taken after its cut and before it looks in its
    cache; llama.cpp gives `n_prompt_tokens` and vLLM the length of `prompt_token_ids`, both of the whole prompt.
    Yet a low count alone proves nothing: some releases of Ollama left cached tokens out, gateways guess from the
    length, and stand-ins give a constant. So the count must also be one that a cut leaves.
    """
    counted = completion.prompt_tokens
    if not counted or not fills_a_context(completion):
        return False
    if counted in _OLLAMA_CUTS and completion.from_ollama:
        # Some tokenizers take twice the pieces, so a slight cut shows in nothing but this exact count.
        return counted < len(sent.encode())
    if counted in _OLLAMA_CUTS and counted.bit_count() == 1:
        # A gateway may hide that it is Ollama. Few honest counts are exactly a power of two, and a miss loses values.
        return counted < max(len(sent) / 3, len(_PIECE.findall(sent)))
    pieces = len(_PIECE.findall(sent))
    length = len(_FILLER.sub(" ", sent))
    if counted in _OLLAMA_CUTS:
        return counted < max(pieces, length / 5)
    return counted < 0.9 * min(pieces, length / 4)


def fills_a_context(completion: Completion) -> bool:
    """Whether the server's count of the prompt is about the size of a context."""
    tokens = completion.prompt_tokens or 0
    # Stand-ins like to report 500 or 1,000, and nobody sets so small a context.
    steps = (512, 500) if tokens > 1000 else (512,)
    return tokens > _SLACK and any((tokens + _SLACK) % step <= 2 * _SLACK for step in steps)


def reasoning_took_the_cap(completion: Completion, proposals: int, *, by_tool: bool) -> bool:
    """Whether a cut answer has nothing, or next to nothing, because the model reasoned first."""
    if not completion.truncated:
        return False
    return _share_of_reasoning(completion, by_tool) >= (0.9 if proposals else 0.5)


def _share_of_reasoning(completion: Completion, by_tool: bool) -> float:
    if completion.reasoning_tokens and completion.output_tokens:
        return completion.reasoning_tokens / completion.output_tokens
    in_content = sum(map(len, json_in(completion.content, truncated=True)))
    answer = in_content + sum(len(str(call)) for call in completion.calls)
    reasoning = len(completion.reasoning) + max(len(completion.content.strip()) - in_content, 0)
    if not answer and not reasoning:
        # The output went on something hidden. With a tool, that may be an unfinished call, which servers withhold.
        return 0 if by_tool else 1
    return reasoning / (reasoning + answer)
