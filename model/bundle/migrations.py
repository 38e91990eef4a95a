"""What the bundles of earlier formats leave unsaid."""

_KINDS = ("one_fact", "two_facts", "three_facts", "words", "words_and_facts", "similarity")
_COSINES = [
    "cosine_to_subject",
    "best_cosine_to_answers",
    "mean_cosine_to_answers",
    "best_cosine_to_neighbours",
    "best_subject_cosine_to_peers",
    "mean_subject_cosine_to_peers",
]
_FORMAT_1_COLUMNS = f"""
    score score_below_best score_above_last embedding_rank is_subject reverse_score reverse_below_best
    {" ".join(f"best_rule.{kind} summed_rules.{kind} rule_support.{kind}" for kind in _KINDS)}
    total_support share_of_best_support walk.one_step walk.two_steps walk.three_steps
    degree times_an_answer own_answers best_role_fit mean_role_fit no_facts never_an_answer
    share_of_name_in_subject_text name_in_subject_text share_of_subject_name_in_text subject_name_in_text
    name_cosine shared_words words
    {" ".join(f"{name}.{space}" for space in ("embedding", "text", "image", "propagated") for name in _COSINES)}
    ridge_from_peers ridge_from_answers
    known_answers subject_degree subject_words softmax_mass no_known_answer subject_no_facts
    relation.facts relation.fan_out relation.several relation.inverse_fan_out relation.inverse_several relation.loops
""".split()

UNNAMED_COLUMNS = {1: _FORMAT_1_COLUMNS, 2: [*_FORMAT_1_COLUMNS, "good_turing_ratio", "degree_quantile"]}
"""The re-ranker's features, by format version."""
RENAMED_ARRAYS = {
    "profile.company": "profile.cooccurrence",
    "surroundings.code": "propagated.code",
    "surroundings.scale": "propagated.scale",
    "kinship.code": "kernel_ridge.code",
    "kinship.scale": "kernel_ridge.scale",
}
