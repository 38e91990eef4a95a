"""Features from the words that the subject and the candidate share, each weighted by its rarity."""

import numpy as np

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.features.columns import COUNT, PLAIN, Records
from mckgc.model.evidence.shortlist import Shortlist
from mckgc.model.evidence.words import overlap
from mckgc.model.system.compiled import kernel

FEATURES = {
    "share_of_name_in_subject_text": PLAIN,
    "name_in_subject_text": PLAIN,
    "share_of_subject_name_in_text": PLAIN,
    "subject_name_in_text": PLAIN,
    "name_cosine": PLAIN,
    "shared_words": COUNT,
    "words": COUNT,
    "subject_words": COUNT,
}


@kernel()
def fill(out: Records, graph: GraphEvidence, probe: Probe, shortlist: Shortlist) -> None:
    words, subject, at, weight = graph.entities.words, probe.own.words, probe.own_row, graph.word_weight
    name_start, name_end = subject.first_name[at], subject.first_name[at + 1]
    text_start, text_end = subject.first_text[at], subject.first_text[at + 1]
    subject_weight = max(subject.name_weight[at], 1e-3)
    name, text, subject_name, subject_text = words.name, words.text, subject.name, subject.text
    for place in range(len(out) if text_start < text_end else 0):
        own, row = out[place], shortlist.rows[place]
        start, end, full = words.first_name[row], words.first_name[row + 1], max(words.name_weight[row], 1e-3)
        first, last = words.first_text[row], words.first_text[row + 1]
        named = overlap(name, start, end, subject_text, text_start, text_end, weight)[0]
        naming = overlap(text, first, last, subject_name, name_start, name_end, weight)[0]
        alike = overlap(name, start, end, subject_name, name_start, name_end, weight)[0]
        own.share_of_name_in_subject_text, own.name_in_subject_text = named / full, named
        own.share_of_subject_name_in_text, own.subject_name_in_text = naming / subject_weight, naming
        own.name_cosine = alike / np.sqrt(full * subject_weight)
        own.shared_words = overlap(text, first, last, subject_text, text_start, text_end, weight)[0]
        own.words, own.subject_words = last - first, text_end - text_start
