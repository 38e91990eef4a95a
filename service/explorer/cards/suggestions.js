// Which questions to offer about a subject. The model rates each by the probability of its best answer.

import { get, post, send } from "../api.js";
import { FIRST_ROWS, queryOf, questionOf } from "./question.js";
import { bestChance, LIKELY } from "./verdict.js";

const MOST_RATED = 48;
const MOST_OFFERED = 5;
const PEERS = 6;
const FACTS_SAMPLED = 200;
// Every query of a batch carries the whole description, and a picture is slow to encode.
const MOST_RATED_BY_PICTURE = 12;

// The questions that apply, likeliest first, each with a `probability`.
export async function suggestQuestions({ info, relations }, subject) {
  const all = ["tail", "head"].map((predict) => [...relations.keys()].map((relation) => ({ relation, predict })));
  const { image, ...inWords } = subject.description ?? {};
  const rated = Object.keys(inWords).length ? { description: inWords } : subject;
  const most = Math.min(
    rated.description?.image ? MOST_RATED_BY_PICTURE : MOST_RATED,
    Math.max(1, Math.floor(info.limits.body_bytes / (2 * new Blob([JSON.stringify(rated)]).size))),
  );
  const nearby = 2 * relations.size > most ? await questionsNearby(subject, relations) : [];
  const [tails, heads] = all;
  const commonest = [...tails.slice(0, Math.ceil((2 * most) / 3)), ...heads, ...tails];
  const distinct = new Map([...nearby, ...commonest].map((question) => [JSON.stringify(question), question]));
  const questions = [...distinct.values()].slice(0, most);

  const queries = questions.map((question) => ({ ...queryOf(rated, question), k: FIRST_ROWS }));
  const { results } = await send(post("predict/batch", { queries }, rated));
  if (results.every(({ error }) => error)) throw new Error(results[0].error.message);
  // A description says most about the entity's own facts. Who links to it is a guess, or repeats a fact of the form.
  const leads = ({ predict, probability }) => Boolean(subject.description) && predict === "tail" && probability >= LIKELY;
  return questions
    .map((question, position) => ({ ...question, probability: bestChance(results[position].predictions) }))
    .filter((_, position) => results[position].applies)
    .sort((first, second) => leads(second) - leads(first) || second.probability - first.probability)
    .slice(0, MOST_OFFERED);
}

// With too many relations to rate them all, those of the subject and of entities like it come first.
async function questionsNearby(subject, relations) {
  const factsOf = async (id) => (await send(get("neighbors", { id, by: "graph", k: FACTS_SAMPLED }))).neighbors;
  let peers = [];
  if (subject.id) {
    peers = [subject, ...(await send(get("neighbors", { id: subject.id, k: PEERS }))).neighbors];
  } else if (subject.description.facts) {
    const [{ relation, tail }] = subject.description.facts;
    peers = (await factsOf(tail)).filter((fact) => fact.relation === relation && fact.direction === "in").slice(0, PEERS);
  }
  const samples = await Promise.all(peers.map(({ id }) => factsOf(id)));
  const votes = samples.flatMap((facts) => [...new Set(facts.map((fact) => JSON.stringify(questionOf(fact))))]);
  return [...Map.groupBy(votes, (key) => key)]
    .sort(([, first], [, second]) => second.length - first.length)
    .map(([key]) => JSON.parse(key))
    .filter(({ relation }) => relations.has(relation));
}
