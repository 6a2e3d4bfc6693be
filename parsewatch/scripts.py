"""Writing systems in which spaces do not show the words, as ranges for a regex's `[...]`."""

_KANA_AND_HAN = "\u3040-\u30ff\u3400-\u9fff"
_HANGUL = "\uac00-\ud7af"
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer

UNSPACED = _KANA_AND_HAN + _SOUTHEAST_ASIAN
"""No space stands between words."""
SYLLABIC = _KANA_AND_HAN + _HANGUL
"""One character is a whole syllable."""
