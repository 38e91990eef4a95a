import { get, send } from "./api.js";
import { Card, curlButton } from "./card.js";
import { count, html, note } from "./dom.js";
import { factsCard, questionOf } from "./facts.js";
import { gatesView } from "./gates.js";
import { entityAddress, entityRow, picture } from "./names.js";
import { predictionsCard } from "./predictions.js";

const SIMILAR = 6;
const SUGGESTIONS = 5;
const FACTS_SAMPLED = 200;

export async function entityPage(graph, address) {
  const id = address.get("id");
  const request = get("entity", { id });
  const entity = await send(request);

  const facts = factsCard(entity);
  const similar = new Card("Similar entities");
  const peers = await similar.load(get("neighbors", { id, k: SIMILAR }), (answer) => similarView(answer, graph.info));
  const suggestions = await suggestQuestions(id, peers?.neighbors ?? [], graph.relations);
  const asked = { relation: address.get("relation"), predict: address.get("predict") === "head" ? "head" : "tail" };
  const [commonest] = graph.relations.keys();

  const gates = new Card("Gate weights");
  const predictions = predictionsCard(graph, {
    subject: entity,
    suggestions,
    initial: graph.relations.has(asked.relation) ? asked : (suggestions[0] ?? { ...asked, relation: commonest }),
    onQuestion(question) {
      gates.load(get("gates", { id, ...question }), gatesView);
      if (gates.element.isConnected) history.replaceState(null, "", entityAddress(id, question));
    },
  });

  return html(
    "div",
    { class: "workspace" },
    profile(entity, request),
    html("div", { class: "stack" }, predictions, gates.element),
    html("div", { class: "stack" }, facts, similar.element),
  );
}

function profile(entity, request) {
  return html(
    "section",
    { class: "profile" },
    picture(entity.label, entity.image),
    html(
      "div",
      {},
      html("h1", { tabindex: -1 }, entity.label),
      html(
        "p",
        { class: "chips muted" },
        entity.types.map((type) => html("span", { class: "tag" }, type)),
        html("code", {}, entity.id),
        html("span", {}, count(entity.degree, "fact")),
        curlButton("Entity", () => request),
      ),
    ),
    entity.text ? html("p", { class: "text" }, entity.text) : null,
  );
}

function similarView({ neighbors }, info) {
  if (!neighbors.length) return note("There is no other entity.");
  const score = (neighbor) => html("span", { class: "figure muted", title: "Cosine similarity" }, neighbor.score.toFixed(2));
  return html("ol", {}, neighbors.map((neighbor) => entityRow(neighbor, info, score(neighbor))));
}

// The questions that suit an entity are those that it or similar entities have facts for.
// One that most of them can answer and it cannot comes first: there, a fact is likely missing.
async function suggestQuestions(id, peers, relations) {
  const sample = (entityId) => send(get("neighbors", { id: entityId, by: "graph", k: FACTS_SAMPLED }));
  const samples = await Promise.allSettled([id, ...peers.map((peer) => peer.id)].map(sample));
  const [own, ...others] = samples.map(({ value }) => {
    return new Set(value?.neighbors.map((neighbor) => JSON.stringify(questionOf(neighbor))));
  });
  const rated = [...new Set([own, ...others].flatMap((keys) => [...keys]))].map((key) => {
    const question = JSON.parse(key);
    const votes = others.filter((keys) => keys.has(key)).length;
    const isLikelyMissing = !own.has(key) && votes > peers.length / 2;
    const tier = 4 * isLikelyMissing + 2 * own.has(key) + (question.predict === "tail");
    return { question, tier, votes };
  });
  return rated
    .filter(({ question }) => relations.has(question.relation))
    .sort((first, second) => second.tier - first.tier || second.votes - first.votes)
    .slice(0, SUGGESTIONS)
    .map(({ question }) => question);
}
