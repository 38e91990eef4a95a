// What a list of predictions amounts to, in words.

import { nameOf } from "../names.js";

export const LIKELY = 0.5;
// The answers' probabilities add up to the number of them that are expected to be true.
const COMPLETE_BELOW = 0.2;
const ROWS_ADDED_UP = 5;

export function bestChance(predictions = []) {
  return Math.max(0, ...predictions.filter(({ known }) => !known).map(({ probability }) => probability));
}

// Null when the list speaks for itself. `isBest` is whether no other question had a likelier answer.
export function verdict({ predictions, applies }, { subject, relationLabel, predict, isBest, assumeMissing }) {
  const name = nameOf(subject);
  if (!applies) {
    const role = predict === "tail" ? "head" : "tail";
    return `This question does not apply: no entity like ${name} is the ${role} of “${relationLabel}”.`;
  }
  if (!predictions.length) return "No candidate is left for this question.";
  const chances = predictions.filter(({ known }) => !known).map(({ probability }) => probability);
  if (!chances.length || bestChance(predictions) >= LIKELY) return null;
  const expected = chances.slice(0, ROWS_ADDED_UP).reduce((sum, chance) => sum + chance);
  if (assumeMissing || expected >= COMPLETE_BELOW) return "No single answer is likely. These are the best guesses.";
  if (subject.description) return "No answer is likely from this description.";
  return isBest
    ? `The graph seems complete for ${name}: no missing fact is likely.`
    : "The graph seems complete here: no missing answer is likely.";
}

export function footnote(info, { assumeMissing, isNew }) {
  const share = info.missing_share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
  const assumed = assumeMissing
    ? "the graph lacks an answer to this question"
    : isNew
      ? "the entity is like those that the graph has"
      : `the graph lacks about ${share} of the true facts`;
  const meaning = `A probability is the chance that the fact is true. It assumes that ${assumed}.`;
  return info.quality ? meaning : `${meaning} These are rough guesses: no held-out facts have checked them.`;
}
