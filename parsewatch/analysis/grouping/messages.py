"""Finds the rules behind validators' and parsers' own messages, in any language.

A message is a fixed wording with values filled in. Values that can be recognised are blanked.
The rest show by their variety: many messages that agree in all but their rare words are one rule.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from statistics import median_high

from parsewatch.scripts import UNSPACED
from parsewatch.warehouse.failure_types import Signature
from parsewatch.warehouse.limits import OTHER

Wording = tuple[str, ...]

_BLANK = "#"
_TOKEN = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|#)+|[<>=≤≥]")
_VALUE = re.compile(
    rf"""(?<![^\W{UNSPACED}])(?:'[^']*'|"[^"]*")|“[^”]*”|‘[^’]*’|「[^」]*」|《[^》]*》|«[^»]*»"""
    r"|\[[^\[\]]*\]|\{[^{}]*\}|<value>"
)
_SAME_WORDING = 0.12
"""Cosine distance: about one word in twelve may differ."""
_WORKING_MEGABYTES = 32
_LEAST_VARIANTS = 5
_FRAMES = ((_LEAST_VARIANTS, 0.7), (20, 0.3))
"""How many variants make one rule, by the share of their words that they have in common. Five
rules may well start with "must be", but hardly twenty."""


def message_links(block: Sequence[Signature]) -> Iterator[tuple[int, Hashable]]:
    """Labels for one schema's signatures. Those that share a label come from one rule."""
    wordings = {each.id: wording(each) for each in block if each.detail not in ("", OTHER)}
    known = {wordings.get(each.id) for each in block if each.type is not None}
    distinct = list(dict.fromkeys(wordings.values()))
    # Most runs meet no new wording, and need not wait for scikit-learn to load.
    is_new = not known.issuperset(distinct)
    alike = _labels(distinct, 1, pairs=True) if is_new else {}
    by_field: defaultdict[str, list[Signature]] = defaultdict(list)
    for each in block:
        by_field[each.field].append(each)
    for field, members in by_field.items():
        worded = {each.id: wordings[each.id] for each in members if each.id in wordings}
        framed = _frames(list(dict.fromkeys(worded.values()))) if is_new else {}
        for signature, words in worded.items():
            yield signature, alike.get(words, words)
            if words in framed:
                yield signature, (field, framed[words])
        # Messages past the limit most likely come from the rule with the most variants.
        rules = {signature: framed.get(words, words) for signature, words in worded.items()}
        variants = Counter(rules.values())
        flood = max(rules, key=lambda signature: variants[rules[signature]], default=None)
        for each in members:
            if each.id not in worded or each.id == flood:
                yield each.id, (field, OTHER if each.id == flood else each.detail, None)


def wording(signature: Signature) -> Wording:
    """A message's words, without its field's name, what it quotes, and pieces of the value."""
    value = signature.evidence if signature.field else ""
    message = _VALUE.sub(f" {_BLANK} ", signature.detail)
    message = _TOKEN.sub(lambda m: _BLANK if len(m[0]) > 2 and m[0] in value else m[0], message)
    words = _blanked(_tokens(message), _tokens(signature.field.rpartition(".")[2]))
    folded = tuple(w for i, w in enumerate(words) if w != _BLANK or words[i - 1 : i] != (_BLANK,))
    return folded if set(folded) - {_BLANK} else _tokens(signature.detail) or (signature.detail,)


def _tokens(text: str) -> Wording:
    found = _TOKEN.findall(re.sub(r"\d", _BLANK, text.casefold()))
    return tuple(_BLANK if _BLANK in token else token for token in found)


def _blanked(words: Wording, known: Wording) -> Wording:
    for start in range(len(words) if known else 0):
        if words[start : start + len(known)] == known:
            return (*words[:start], _BLANK, *words[start + len(known) :])
    return words


def _frames(wordings: Sequence[Wording]) -> dict[Wording, Hashable]:
    """Labels for the wordings that differ from several others only in rare words."""
    frequency = Counter(word for words in wordings for word in set(words))
    frames = {}
    for words in wordings:
        # A rule's own words are in all its variants. A value's may recur, but far less.
        common = max(_LEAST_VARIANTS, median_high(frequency[word] for word in words) / 2)
        frames[words] = tuple(word for word in words if frequency[word] >= common)
    found: dict[Wording, Hashable] = {}
    for least, share in _FRAMES:
        framed = [words for words, frame in frames.items() if len(frame) >= share * len(words)]
        labels = _labels([frames[words] for words in framed], least, pairs=False)
        found |= {w: (least, labels[frames[w]]) for w in framed if frames[w] in labels}
    return found


def _labels(wordings: Sequence[Wording], least: int, *, pairs: bool) -> dict[Wording, int]:
    """The cluster of each wording that has `least` wordings, itself included, within reach."""
    if len(wordings) < max(least, 2):
        return {}
    from sklearn import config_context
    from sklearn.cluster import DBSCAN
    from sklearn.feature_extraction.text import CountVectorizer

    copies = Counter(wordings)
    vectorizer = CountVectorizer(
        tokenizer=list,
        token_pattern=None,
        lowercase=False,
        ngram_range=(1, 2 if pairs else 1),
        binary=True,
    )
    search = DBSCAN(eps=_SAME_WORDING, min_samples=least, metric="cosine")
    vectors = vectorizer.fit_transform(copies)
    with config_context(working_memory=_WORKING_MEGABYTES):
        labels = search.fit_predict(vectors, sample_weight=[*copies.values()])
    return {words: int(label) for words, label in zip(copies, labels, strict=True) if label >= 0}
