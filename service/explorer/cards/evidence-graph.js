// Draws a predicted fact as a dashed line, with each supporting chain in a lane beside it.
// The layout is worked out `along` and `across` that line, which lies flat, or upright where
// the names would not fit side by side.

import { html, svg } from "../dom.js";
import { entityAddress, nameOf } from "../names.js";

const LINE_HEIGHT = 15;
const MOST_LINES = 4;
const MOST_LINES_FLAT = 2;
const NODE_PADDING = [9, 7];
const LABEL_PADDING = [3, 1];
const NARROWEST_TEXT = 40;
const NARROWEST_COLUMN = 90;
const LANE_SPACE = 14;
const MARGIN = 4;
const CORNER = 12;
const ARROW = 7;
// The least length of line that shows between two boxes.
const GAP = 2 * ARROW;
const LANES = [-1, 1, -2, 2];

export function evidenceGraph(claim, chains) {
  const routes = chains.map((links) => route(links, claim)).filter(Boolean);
  const figure = html("figure", { class: "graph" });
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (!figure.clientWidth || figure.clientWidth === drawnWidth) return;
    drawnWidth = figure.clientWidth;
    // Changing the figure's height inside its own observer is reported as an error.
    requestAnimationFrame(() => figure.replaceChildren(...draw(claim, routes, figure)));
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

// Every chain is drawn: in one flat drawing if that fits, and otherwise in as many upright ones as it takes.
function draw(claim, routes, figure) {
  const width = figure.clientWidth;
  const { fontSize, fontFamily } = getComputedStyle(figure);
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `${fontSize} ${fontFamily}`;
  for (let room = width / 3; room >= NARROWEST_TEXT && routes.length <= LANES.length; room -= ARROW) {
    const flat = new Drawing(claim, routes, { pen, width, room, upright: false });
    if (flat.fits()) return [flat.render()];
  }
  const most = Math.min(Math.max(Math.floor(width / NARROWEST_COLUMN) - 1, 1), LANES.length);
  return Array.from({ length: Math.ceil(routes.length / most) }, (_, part) => {
    const drawn = routes.slice(part * most, (part + 1) * most);
    return new Drawing(claim, drawn, { pen, width, room: width / (drawn.length + 1) - MARGIN, upright: true }).render();
  });
}

class Drawing {
  lines = [];
  boxes = [];

  // `room` is the greatest width of a box.
  constructor({ subject, prediction, relationLabel, predict }, routes, sizes) {
    Object.assign(this, sizes, { routes, predict });
    // The end nodes have no other box beside them, unless the line is at the drawing's edge.
    const endRoom = this.upright ? this.room * (routes.length > 1 ? 1.4 : 1) : Math.max(this.room, this.width / 5);
    this.first = this.measure(nameOf(subject), "node subject", null, endRoom);
    this.last = this.measure(nameOf(prediction), "node answer", prediction.id, endRoom);
    this.claimed = this.measure(`${relationLabel}?`, "label predicted", null, this.upright ? this.room : this.width / 3);
    this.lanes = routes.map((steps) =>
      steps.flatMap(({ label, to }) => [this.measure(label, "label"), this.measure(nameOf(to), "node", to.id)]).slice(0, -1),
    );
    this.all = [this.first, this.last, this.claimed, ...this.lanes.flat()];
    // Outer lanes leave the end nodes further out, so that no two lines cross.
    this.inset = routes.length > 2 ? ARROW : 0;
    const ends = this.first.halfAlong + this.last.halfAlong;
    const lanes = this.lanes.map((items) => taken(items) + GAP * (items.length + 1) + 2 * this.inset);
    // Upright, a lane's boxes must also clear the end nodes, which may be wider than a column.
    const between = Math.max(2 * this.claimed.halfAlong + 4 * GAP + ends, ...lanes.map((lane) => lane + this.upright * ends));
    this.leastLength = between + ends + 2 * MARGIN;
  }

  measure(text, kind, id, room = this.room) {
    const [padX, padY] = kind.startsWith("node") ? NODE_PADDING : LABEL_PADDING;
    const { lines, isWhole } = wrap(text, room - 2 * padX, this.pen);
    const widest = Math.max(...lines.map((line) => this.pen.measureText(line).width));
    const size = [widest + 2 * padX, LINE_HEIGHT * lines.length + 2 * padY];
    const [halfAlong, halfAcross] = (this.upright ? size.toReversed() : size).map((side) => side / 2);
    return { text, kind, id, lines, isWhole, size, halfAlong, halfAcross };
  }

  fits() {
    return this.leastLength <= this.width && this.all.every(({ lines, isWhole }) => isWhole && lines.length <= MOST_LINES_FLAT);
  }

  point(along, across) {
    return this.upright ? [this.middle + across, along] : [along, this.middle + across];
  }

  render() {
    const { first, last, upright } = this;
    const lanes = [0, ...LANES.slice(0, this.routes.length)];
    const thickest = 2 * Math.max(...this.all.map(({ halfAcross }) => halfAcross));
    const laneGap = upright ? this.width / lanes.length : thickest + LANE_SPACE;
    const length = upright ? this.leastLength : this.width;
    this.middle = laneGap * (0.5 - Math.min(...lanes));

    const [start, end] = [MARGIN + first.halfAlong, length - MARGIN - last.halfAlong];
    const [lineStart, lineEnd] = [start + first.halfAlong, end - last.halfAlong];
    this.box(first, start, 0);
    this.edge([[lineStart, 0], [lineEnd, 0]], this.predict === "tail", "edge predicted");
    this.box(this.claimed, (lineStart + lineEnd) / 2, 0);
    this.routes.forEach((steps, position) => {
      const lane = LANES[position];
      const inset = Math.abs(lane) === 1 ? this.inset : -this.inset;
      const leave = [start + inset, Math.sign(lane) * first.halfAcross];
      const join = [end - inset, Math.sign(lane) * last.halfAcross];
      const span = upright ? [lineStart, lineEnd] : [leave[0], join[0]];
      this.lane(steps, this.lanes[position], lane * laneGap, { leave, join, span });
    });
    this.box(last, end, 0);

    const size = { width: this.width, height: upright ? length : laneGap * lanes.length };
    return svg("svg", { ...size, role: "group", "aria-label": "The evidence as a graph" }, this.lines, this.boxes);
  }

  box({ text, kind, id, lines, size: [width, height] }, along, across) {
    const [x, y] = this.point(along, across);
    const parts = [
      svg("title", {}, text),
      svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 8 }),
      lines.map((line, number) => svg("text", { x, y: y + LINE_HEIGHT * (number - (lines.length - 1) / 2) }, line)),
    ];
    this.boxes.push(svg(id ? "a" : "g", { class: kind, href: id && entityAddress(id) }, parts));
  }

  edge(corners, forward, kind) {
    const points = corners.map((corner) => this.point(...corner));
    if (!forward) points.reverse();
    this.lines.push(svg("g", { class: kind }, svg("path", { d: rounded(points) }), arrowhead(points)));
  }

  // A chain's labels and nodes, evenly spaced over `span`. It leaves and joins the end nodes at the given points.
  lane(steps, items, across, { leave, join, span: [start, end] }) {
    const gap = (end - start - taken(items)) / (items.length + 1);
    let along = start;
    let from = [leave, [leave[0], across]];
    items.forEach((item, position) => {
      const near = along + gap;
      along = near + 2 * item.halfAlong;
      this.box(item, near + item.halfAlong, across);
      if (position % 2 === 0) return;
      this.edge([...from, [near, across]], steps[(position - 1) / 2].forward, "edge");
      from = [[along, across]];
    });
    this.edge([...from, [join[0], across], join], steps.at(-1).forward, "edge");
  }
}

function taken(items) {
  return items.reduce((sum, item) => sum + 2 * item.halfAlong, 0);
}

// Lines that fit `room`. `isWhole` is false if a word had to be broken, or the text cut short.
function wrap(text, room, pen) {
  const lines = [];
  let rest = [...text.trim()];
  let isWhole = true;
  while (rest.length && lines.length < MOST_LINES) {
    let end = 1;
    while (end < rest.length && pen.measureText(rest.slice(0, end + 1).join("")).width <= room) end++;
    if (end < rest.length) {
      const atBreak = rest.findLastIndex((letter, at) => at > 0 && at <= end && (letter === " " || /[-_/]/.test(rest[at - 1])));
      isWhole &&= atBreak > 0;
      if (atBreak > 0) end = atBreak;
    }
    lines.push(rest.slice(0, end).join(""));
    rest = [...rest.slice(end).join("").trimStart()];
  }
  if (rest.length) lines.push(`${[...lines.pop()].slice(0, -1).join("")}…`);
  return { lines: lines.length ? lines : [""], isWhole: isWhole && !rest.length };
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
