// Draws a predicted fact as a dashed line, with each supporting chain in a lane beside it.
// The layout is worked out `along` and `across` that line, which lies flat, or upright on a phone.

import { html, svg } from "./dom.js";
import { entityAddress } from "./names.js";

const UPRIGHT_BELOW = 480;
const NODE_HEIGHT = 30;
const LABEL_HEIGHT = 18;
const NODE_PADDING = 11;
const SMALLEST_ROOM = 40;
const LANE_GAP = 48;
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
  return steps.length && reached.id === (subject.id ?? reached.id) ? steps : null;
}

function layout(width, routes) {
  const edge = NODE_HEIGHT / 2 + MARGIN;
  if (width < UPRIGHT_BELOW) {
    const drawn = routes.slice(0, 2);
    const height = 88 * Math.max(1.5, ...drawn.map((steps) => steps.length)) + 2 * edge;
    const point = (along, across) => [width / 2 + across, along];
    return { upright: true, drawn, height, length: height, room: width / 3, laneGap: width / 3, point };
  }
  const drawn = routes.slice(0, LANES.length);
  const lanes = [0, ...LANES.slice(0, drawn.length)];
  const middle = edge - LANE_GAP * Math.min(...lanes);
  const height = middle + LANE_GAP * Math.max(...lanes) + edge;
  const point = (along, across) => [along, middle + across];
  return { upright: false, drawn, height, length: width, room: width / 3, laneGap: LANE_GAP, point };
}

class Drawing {
  lines = [];
  boxes = [];

  constructor(figure, routes) {
    Object.assign(this, layout(figure.clientWidth, routes));
    const { fontSize, fontFamily } = getComputedStyle(figure);
    this.pen = document.createElement("canvas").getContext("2d");
    this.pen.font = `${fontSize} ${fontFamily}`;
  }

  // A node or a line's label, cut short to fit `room`.
  measure(text, isNode, room = this.room) {
    const padding = isNode ? NODE_PADDING : MARGIN;
    const shown = shorten(text, room - 2 * padding, this.pen);
    const size = [this.pen.measureText(shown).width + 2 * padding, isNode ? NODE_HEIGHT : LABEL_HEIGHT];
    const [halfAlong, halfAcross] = (this.upright ? size.toReversed() : size).map((side) => side / 2);
    return { text, shown, size, halfAlong, halfAcross };
  }

  box({ text, shown, size: [width, height] }, along, across, kind, id) {
    const [x, y] = this.point(along, across);
    const parts = [
      svg("title", {}, text),
      svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 8 }),
      svg("text", { x, y }, shown),
    ];
    this.boxes.push(svg(id ? "a" : "g", { class: kind, href: id && entityAddress(id) }, parts));
  }

  edge(corners, forward, kind) {
    const points = corners.map((corner) => this.point(...corner));
    if (!forward) points.reverse();
    this.lines.push(svg("g", { class: kind }, svg("path", { d: rounded(points) }), arrowhead(points)));
  }

  // A chain's labels and nodes, evenly spaced between the corners at which it leaves and joins the end nodes.
  lane(steps, across, leave, join) {
    const [start, end] = [leave[0], join[0]];
    const texts = steps.flatMap((step) => [step.label, step.to.label]).slice(0, -1);
    const taken = (items) => items.reduce((sum, item) => sum + 2 * item.halfAlong, 0);
    const gapOf = (items) => (end - start - taken(items)) / (items.length + 1);
    const fit = (room) => texts.map((text, position) => this.measure(text, position % 2 === 1, room));
    let room = this.room;
    while (!this.upright && room > SMALLEST_ROOM && gapOf(fit(room)) < 2 * ARROW) room -= ARROW;

    const items = fit(room);
    let along = start;
    let from = [leave, [start, across]];
    items.forEach((item, position) => {
      const step = steps[Math.floor(position / 2)];
      const near = along + gapOf(items);
      along = near + 2 * item.halfAlong;
      if (position % 2 === 0) return this.box(item, near + item.halfAlong, across, "label");
      this.box(item, near + item.halfAlong, across, "node", step.to.id);
      this.edge([...from, [near, across]], step.forward, "edge");
      from = [[along, across]];
    });
    this.edge([...from, [end, across], join], steps.at(-1).forward, "edge");
  }
}

function draw({ subject, prediction, relationLabel, predict }, routes, figure) {
  const drawing = new Drawing(figure, routes);
  const [first, last] = [subject, prediction].map(({ label }) => drawing.measure(label, true));
  const [start, end] = [MARGIN + first.halfAlong, drawing.length - MARGIN - last.halfAlong];
  const [lineStart, lineEnd] = [start + first.halfAlong, end - last.halfAlong];
  drawing.box(first, start, 0, "node subject");
  drawing.edge([[lineStart, 0], [lineEnd, 0]], predict === "tail", "edge predicted");
  drawing.box(drawing.measure(`${relationLabel}?`, false), (lineStart + lineEnd) / 2, 0, "label predicted");

  drawing.drawn.forEach((steps, position) => {
    const lane = LANES[position];
    // Outer lanes leave the end nodes further out, so that no two lines cross.
    const inset = drawing.drawn.length <= 2 ? 0 : Math.abs(lane) === 1 ? ARROW : -ARROW;
    const leave = [start + inset, Math.sign(lane) * first.halfAcross];
    const join = [end - inset, Math.sign(lane) * last.halfAcross];
    drawing.lane(steps, lane * drawing.laneGap, leave, join);
  });
  drawing.box(last, end, 0, "node answer", prediction.id);

  const size = { width: figure.clientWidth, height: drawing.height };
  return svg("svg", { ...size, role: "group", "aria-label": "The evidence as a graph" }, drawing.lines, drawing.boxes);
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
