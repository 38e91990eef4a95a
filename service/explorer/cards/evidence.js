import { html, note, percent } from "../dom.js";
import { entityLink, nameOf, recordOf } from "../names.js";
import { evidenceGraph } from "./evidence-graph.js";

const NEW_ENTITY_ID = "(new entity)";

// `claim` is the predicted fact: { subject, prediction, relationLabel, predict }.
export function evidenceView(claim) {
  const { subject, prediction } = claim;
  const element = html("div", { class: "evidence stack" }, content(claim));
  const ends = (prediction.evidence ?? []).flatMap((item) => links(item, prediction)).flatMap(({ from, to }) => [from, to]);
  const ids = [prediction, ...ends].map(({ id }) => id).filter((id) => !subject.description || id !== NEW_ENTITY_ID);
  Promise.all(ids.map(recordOf)).then((records) => {
    if (records.some(({ qualifier }) => qualifier)) element.replaceChildren(...content(claim));
  });
  return element;
}

function content(claim) {
  const { evidence = [], known } = claim.prediction;
  const open = html("p", {}, "Open ", entityLink(claim.prediction));
  if (!evidence.length) {
    const reason = known ? "The graph already has this fact." : "No chain of facts or mention supports this.";
    return [note(reason), open];
  }
  const all = evidence.map((item) => ({ ...item, chain: links(item, claim.prediction) }));
  // A symmetric relation gives the same chain once for each direction.
  const undirected = ({ chain }) => JSON.stringify(chain.map(({ from, label, to }) => [label, [from.id, to.id].sort()]));
  const distinct = [...Map.groupBy(all, undirected).values()].map(([strongest]) => strongest);
  const graph = evidenceGraph(claim, distinct.map(({ chain }) => chain));
  return [graph, html("ol", { class: "rules" }, distinct.map(rule)), open];
}

function links({ facts, mention }, prediction) {
  const found = facts.map((fact) => ({
    from: { id: fact.head, label: fact.head_label },
    to: { id: fact.tail, label: fact.tail_label },
    label: fact.relation_label,
  }));
  if (!mention) return found;
  const from = { id: mention.entity, label: mention.entity_label };
  const link = { from, to: { id: mention.mentioned, label: mention.mentioned_label }, label: "mentions" };
  return [mention.entity, mention.mentioned].includes(prediction.id) ? [...found, link] : [link, ...found];
}

function rule({ rule: pattern, confidence, mention, chain }) {
  const sentences = chain.map(({ from, label, to }) => [
    html("b", {}, nameOf(from)),
    ` ${label} `,
    html("b", {}, nameOf(to)),
    ". ",
  ]);
  return html(
    "li",
    {},
    html("span", { class: "tag", title: "How often this pattern leads to a fact of the graph" }, percent(confidence)),
    html("div", {}, html("p", {}, sentences), mention && html("q", {}, mention.excerpt), html("code", {}, pattern)),
  );
}
