import { html, note, percent } from "./dom.js";
import { evidenceGraph } from "./evidence-graph.js";
import { entityLink } from "./names.js";

// `claim` is the predicted fact: { subject, prediction, relationLabel, predict }.
export function evidenceView(claim) {
  const { evidence = [], known } = claim.prediction;
  const open = html("p", {}, "Open ", entityLink(claim.prediction));
  if (!evidence.length) {
    const reason = known ? "The graph already has this fact." : "No chain of facts or mention supports this.";
    return [note(reason), open];
  }
  // A symmetric relation gives the same chain once for each direction.
  const undirected = (item) => JSON.stringify(links(item).map(({ from, label, to }) => [label, [from.id, to.id].sort()]));
  const distinct = [...Map.groupBy(evidence, undirected).values()].map(([strongest]) => strongest);
  return [evidenceGraph(claim, distinct.map(links)), html("ol", { class: "rules" }, distinct.map(rule)), open];
}

function links({ facts, mention }) {
  const found = facts.map((fact) => ({
    from: { id: fact.head, label: fact.head_label },
    to: { id: fact.tail, label: fact.tail_label },
    label: fact.relation_label,
  }));
  if (!mention) return found;
  const from = { id: mention.entity, label: mention.entity_label };
  return [{ from, to: { id: mention.mentioned, label: mention.mentioned_label }, label: "mentions" }, ...found];
}

function rule(item) {
  const { rule: pattern, confidence, mention } = item;
  const sentences = links(item).map(({ from, label, to }) => [
    html("b", {}, from.label),
    ` ${label} `,
    html("b", {}, to.label),
    ". ",
  ]);
  return html(
    "li",
    {},
    html("span", { class: "tag", title: "How often this pattern leads to a fact of the graph" }, percent(confidence)),
    html("div", {}, html("p", {}, sentences), mention && html("q", {}, mention.excerpt), html("code", {}, pattern)),
  );
}
