"""What words are made of in each script, as parts of patterns for the `regex` module's version 1."""

# Accents, and the vowel signs and other marks that Hebrew and Arabic are mostly written without.
OPTIONAL_MARKS = r"[\u0300-\u036f\u0640\u064b-\u065f\u0670\u06d6-\u06ed\U000e0100-\U000e01ef[\p{Hebrew}&&\p{M}]]"
# The marks of a particular script, such as Devanagari's vowels, are part of a word.
IN_WORD = r"[\p{L}\p{N}[\p{M}--\p{Inherited}]]"
# Korean has spaces, but joins particles to the word before them. The last class has Thai, Lao, Khmer and Burmese.
UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}ーｰﾞﾟ]&&[\p{L}\p{M}\p{Nl}]]"
SPACED = rf"[{IN_WORD}--{UNSPACED}]"
# A run of katakana is one foreign word, so that インドネシア (Indonesia) does not hold インド (India).
KATAKANA_WORD = r"[\p{Katakana}&&\p{L}][[\p{Katakana}&&\p{L}]ーｰﾞﾟ\u3099\u309a]*"
# One letter with all that cannot start or end a word: Thai and Lao vowels on either side, a consonant stacked under it
# in Khmer or Burmese, the consonant that closes a Burmese syllable, and the parts of a Korean one.
SYLLABLE = (
    rf"[เ-ไເ-ໄ]?{UNSPACED}"
    r"(?:[\u17d2\u1039]\p{L}|[\p{Myanmar}&&\p{L}]\u1037?\u103a|[\p{M}ะาำๅະາຳ\u1160-\u11ff])*"
)
