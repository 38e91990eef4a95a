// Draws a predicted fact as a dashed line, with each supporting chain in a lane beside it.
// The layout is worked out `along` and `across` that line, which lies flat, or upright on a phone.

import { html, svg } from "./dom.js";
import { entityAddress } from "./names.js";

const UPRIGHT_BELOW = 480;
const NODE_HEIGHT = 30;
const NODE_PADDING = 11;
const MARGIN = 4;
const CORNER = 12;
const ARROW = 7;
const LANES = [-1, 1, -2, 2];

export function evidenceGraph(claim, chains) {
  const routes = chains.map((links) => route(links, claim)).filter(Boolean);
  const figure = html("figure", { class: "graph" });
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (!figure.clientWidth || figure.clientWidth === drawnWidth) return;
    drawnWidth = figure.clientWidth;
    // Changing the figure's height inside its own observer is reported as an error.
    requestAnimationFrame(() => figure.replaceChildren(draw(claim, routes, figure)));
  }).observe(figure);
  return figure;
}

// A chain's links as steps from the subject to the prediction; null if they do not join up.
// The walk starts from the prediction because a new entity has no id to start from.
function route(links, { subject, prediction }) {
  const steps = [];
  const left = [...links];
  let reached = prediction;
  while (left.length) {
    const ends = (link) => [link.from.id, link.to.id];
    const touching = left.filter((link) => ends(link).includes(reached.id));
    const link = touching.find((candidate) => !ends(candidate).includes(subject.id)) ?? touching.at(-1);
    if (!link) return null;
    const forward = link.to.id === reached.id;
    steps.unshift({ label: link.label, forward, to: reached });
    reached = forward ? link.from : link.to;
    left.splice(left.indexOf(link), 1);
  }
  return steps.length ? steps : null;
}

function layout(width, routes) {
  const upright = width < UPRIGHT_BELOW;
  const drawn = routes.slice(0, upright ? 2 : LANES.length);
  const hops = Math.max(2, ...drawn.map((steps) => steps.length));
  if (upright) {
    const height = 92 * hops + NODE_HEIGHT;
    const room = width / 3 - MARGIN;
    const [start, end] = [NODE_HEIGHT / 2 + MARGIN, height - NODE_HEIGHT / 2 - MARGIN];
    const point = (along, across) => [width / 2 + across, along];
    return { upright, drawn, height, room, start, end, laneGap: width / 3, point };
  }
  const laneGap = 48;
  const lanes = [0, ...LANES.slice(0, drawn.length)];
  const middle = NODE_HEIGHT / 2 + MARGIN - laneGap * Math.min(...lanes);
  const height = middle + laneGap * Math.max(...lanes) + NODE_HEIGHT / 2 + MARGIN;
  const room = width / (2 * hops + 0.5);
  const point = (along, across) => [along, middle + across];
  return { upright, drawn, height, room, start: room / 2 + MARGIN, end: width - room / 2 - MARGIN, laneGap, point };
}

function draw({ subject, prediction, relationLabel, predict }, routes, figure) {
  const width = figure.clientWidth;
  const { upright, drawn, height, room, start, end, laneGap, point } = layout(width, routes);
  const pen = document.createElement("canvas").getContext("2d");
  const { fontSize, fontFamily } = getComputedStyle(figure);
  pen.font = `${fontSize} ${fontFamily}`;
  const [lines, boxes] = [[], []];

  function box(text, along, across, kind, id) {
    const padding = kind.includes("node") ? NODE_PADDING : MARGIN;
    const shown = shorten(text, room - 2 * padding, pen);
    const size = [pen.measureText(shown).width + 2 * padding, kind.includes("node") ? NODE_HEIGHT : 18];
    const [x, y] = point(along, across);
    boxes.push(
      svg(
        id === undefined ? "g" : "a",
        { class: kind, href: id && entityAddress(id) },
        svg("title", {}, text),
        svg("rect", { x: x - size[0] / 2, y: y - size[1] / 2, width: size[0], height: size[1], rx: 8 }),
        svg("text", { x, y }, shown),
      ),
    );
    const [halfAlong, halfAcross] = (upright ? size.toReversed() : size).map((side) => side / 2);
    return { along, halfAlong, halfAcross };
  }

  function edge(corners, forward, kind) {
    const points = corners.map((corner) => point(...corner));
    if (!forward) points.reverse();
    lines.push(svg("g", { class: kind }, svg("path", { d: rounded(points) }), arrowhead(points)));
  }

  const first = box(subject.label, start, 0, "node subject");
  const last = box(prediction.label, end, 0, "node answer", prediction.id);
  edge([[start + first.halfAlong, 0], [end - last.halfAlong, 0]], predict === "tail", "edge predicted");
  box(`${relationLabel}?`, upright ? start + 0.62 * (end - start) : (start + end) / 2, 0, "label predicted");

  drawn.forEach((steps, position) => {
    const lane = LANES[position];
    const [across, side] = [lane * laneGap, Math.sign(lane)];
    // Outer lanes leave the end nodes further out, so that no two lines cross.
    const inset = drawn.length > 2 ? (Math.abs(lane) === 1 ? 7 : -7) : 0;
    let from = [[start + inset, side * first.halfAcross], [start + inset, across]];
    steps.forEach((step, hop) => {
      let to = [[end - inset, across], [end - inset, side * last.halfAcross]];
      let onward;
      if (hop < steps.length - 1) {
        const node = box(step.to.label, start + ((hop + 1) * (end - start)) / steps.length, across, "node", step.to.id);
        to = [[node.along - node.halfAlong, across]];
        onward = [[node.along + node.halfAlong, across]];
      }
      edge([...from, ...to], step.forward, "edge");
      box(step.label, (from.at(-1)[0] + to[0][0]) / 2, across, "label");
      from = onward;
    });
  });

  return svg("svg", { width, height, role: "group", "aria-label": "The evidence as a graph" }, lines, boxes);
}

function shorten(text, room, pen) {
  if (pen.measureText(text).width <= room) return text;
  const letters = [...text].slice(0, 60);
  while (letters.length > 1 && pen.measureText(`${letters.join("")}…`).width > room) letters.pop();
  return `${letters.join("").trimEnd()}…`;
}

function toward([x, y], [otherX, otherY], distance) {
  const share = Math.min(distance / (Math.hypot(otherX - x, otherY - y) || 1), 1);
  return [x + share * (otherX - x), y + share * (otherY - y)];
}

function rounded(points) {
  const turns = points.slice(1, -1).map((corner, before) => {
    return `L${toward(corner, points[before], CORNER)}Q${corner} ${toward(corner, points[before + 2], CORNER)}`;
  });
  return `M${points[0]}${turns.join("")}L${points.at(-1)}`;
}

function arrowhead(points) {
  const tip = points.at(-1);
  const [x, y] = toward(tip, points.at(-2), ARROW);
  const [spreadX, spreadY] = [0.6 * (tip[1] - y), 0.6 * (x - tip[0])];
  return svg("polygon", { points: `${tip} ${x + spreadX},${y + spreadY} ${x - spreadX},${y - spreadY}` });
}
