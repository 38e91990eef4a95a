"""Features from the words that the subject and the candidate share, each weighted by its rarity."""

import numpy as np

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.features.columns import COUNT, PLAIN, Records
from mckgc.model.evidence.shortlist import Shortlist, empty_keys, slot_of
from mckgc.model.graph.rows import Rows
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
    own_name = subject.name[subject.first_name[at] : subject.first_name[at + 1]]
    own_text = subject.text[subject.first_text[at] : subject.first_text[at + 1]]
    subject_weight = max(subject.name_weight[at], 1e-3)
    # Nearly every lookup is of a word that the subject lacks, which a roomy table tells at the first slot.
    keys = empty_keys(8 * (len(own_name) + len(own_text)))
    in_name, in_text = np.zeros(len(keys), np.float32), np.zeros(len(keys), np.float32)
    for own_words, weights in ((own_name, in_name), (own_text, in_text)):
        for word in own_words:
            slot = slot_of(keys, word)
            keys[slot], weights[slot] = word + 1, weight[word]

    def shared(others: Rows, start: int, end: int) -> tuple[float, float]:
        """With the subject's name, and with its text."""
        with_name = with_text = 0.0
        for position in range(start, end):
            slot = slot_of(keys, others[position])
            with_name, with_text = with_name + in_name[slot], with_text + in_text[slot]
        return with_name, with_text

    name, text, first_name, first_text = words.name, words.text, words.first_name, words.first_text
    for place in range(len(out) if len(own_text) else 0):
        own, row = out[place], shortlist.rows[place]
        alike, named = shared(name, first_name[row], first_name[row + 1])
        naming, own.shared_words = shared(text, first_text[row], first_text[row + 1])
        full = max(words.name_weight[row], 1e-3)
        own.share_of_name_in_subject_text, own.name_in_subject_text = named / full, named
        own.share_of_subject_name_in_text, own.subject_name_in_text = naming / subject_weight, naming
        own.name_cosine = alike / np.sqrt(full * subject_weight)
        own.words, own.subject_words = first_text[row + 1] - first_text[row], len(own_text)
