"""The sentences that open the report: whether the model is good, and for which relations."""

from collections.abc import Sequence

from mckgc.training.summary import Evaluation, Summary

THIN_QUERIES = 30
GOOD_MRR = 0.5
FAIR_MRR = 0.25
# A smaller lead over the baseline than this is within the noise of a few hundred queries.
LEAST_LEAD = 0.02
MOST_NAMED = 5


def _grade(mrr: float, baseline: float) -> str:
    if mrr < baseline + LEAST_LEAD:
        return "no better than guessing the commonest answers"
    return "good" if mrr >= GOOD_MRR else "fair" if mrr >= FAIR_MRR else "weak"


def _listed(labels: Sequence[str]) -> str:
    named = ", ".join(f"“{label}”" for label in labels[:MOST_NAMED])
    return named if len(labels) <= MOST_NAMED else f"{named} and {len(labels) - MOST_NAMED:,} more"


def _by_relation(evaluation: Evaluation, unmeasured: Sequence[str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    ordered = sorted(evaluation.by_relation, key=lambda each: -each.mrr)
    for each in ordered:
        if each.queries >= THIN_QUERIES:
            groups.setdefault(f"It is {_grade(each.mrr, each.frequency_mrr)} for", []).append(each.label)
    groups["Too few facts were held out to judge"] = [each.label for each in ordered if each.queries < THIN_QUERIES]
    groups["No fact was held out for"] = list(unmeasured)
    return [f"{opening} {_listed(labels)}." for opening, labels in groups.items() if labels]


def findings(summary: Summary, unmeasured: Sequence[str]) -> list[str]:
    """The verdict comes first. `unmeasured` has the labels of the relations without a held-out fact."""
    evaluation = summary.evaluation
    if evaluation is None:
        return ["Whether this model is good is not known: no facts were held out to test it on."]
    grade = _grade(evaluation.mrr, evaluation.frequency_mrr)
    verdict = f"This model is {grade}."
    if summary.checks.get("thin"):
        verdict = f"This model looks {grade}, but the data is too thin to trust the figures."
    return [
        f"{verdict} Asked for facts that it had not seen, it put the right answer first {evaluation.hits_at_1:.0%} of "
        f"the time, and in its first ten {evaluation.hits_at_10:.0%} of the time.",
        *_by_relation(evaluation, unmeasured),
    ]
