"""Whether a graph's text needs an encoder for more languages than English."""

import polars as pl

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
"""Trained with mean pooling and no prompt, which is how text is encoded here."""

_ENGLISH = r"\b(the|of|and|to|is|with|for|that|from|by|was|are|it|you|my|on|at)\b"
_OTHERS = (
    r"\b(der|das|und|ist|mit|von|für|eine?|nicht|auf|im|aus|le|les|des|une|est|et|du|dans|pour|avec|el|los|las|una|con"
    r"|para|por|que|del|uma|não|com|em|della|di|che|il|het|een|och|att|är|på|og|się|jest|ve|bir|yang|dan|của|và|ja)\b"
)


def needs_multilingual(entities: pl.DataFrame) -> bool:
    """Other scripts show it, or the small words of other languages. Foreign names in English text do not."""
    texts = entities.select(pl.concat_str("label", "text", separator=" ", ignore_nulls=True)).to_series()
    texts = texts.filter(texts.str.contains(r"\p{L}"))
    texts = texts.gather_every(max(len(texts) // 5_000, 1)).str.to_lowercase()
    letters, latin = texts.str.count_matches(r"\p{L}"), texts.str.count_matches(r"\p{Latin}")
    other_script = (4 * (letters - latin) > letters).sum()
    other_words = (texts.str.count_matches(_OTHERS) > texts.str.count_matches(_ENGLISH)).sum()
    return int(other_script) + int(other_words) > 0.2 * len(texts)
