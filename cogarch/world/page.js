"use strict";
// Recorded data is untrusted: it enters the DOM only through textContent or a validated attribute.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const FOREGROUND_COLOUR = "#1c2430";
const MAX_PERCEPTION_LINES = 500;
const getElement = (id) => document.getElementById(id);

/** Return `value` if it has the syntax of a colour name or hex colour, and otherwise `fallback`. */
const sanitizeColour = (value, fallback) => (/^#?[0-9a-z]+$/i.test(value ?? "") ? value : fallback);

function createElement(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

const createSvgElement = (tag, attributes = {}) =>
  setAttributes(document.createElementNS(SVG_NAMESPACE, tag), attributes);

/**
 * Return the last index whose item satisfies `predicate`, or -1, by binary search.
 * `predicate` must be true for a prefix of `items` and false for the rest.
 */
function searchLastIndex(items, predicate) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (predicate(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Return the points of `shape` in SVG coordinates: y points up in the world and down in SVG. */
const getSvgPoints = (shape) => (shape.points ?? []).map(([x, y]) => [+x, -y]);

/** Return the bounding box of `shapes` in SVG coordinates, including their radii. */
function computeBoundingBox(shapes) {
  const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (const shape of shapes) {
    const radius = +shape.radius || 0;
    for (const [x, y] of getSvgPoints(shape)) {
      box.left = Math.min(box.left, x - radius);
      box.right = Math.max(box.right, x + radius);
      box.top = Math.min(box.top, y - radius);
      box.bottom = Math.max(box.bottom, y + radius);
    }
  }
  return { ...box, width: box.right - box.left, height: box.bottom - box.top };
}

/** Create the unstyled SVG element for `shape`. A text shape gets an empty group. */
function createShapeElement(shape) {
  const points = getSvgPoints(shape);
  const [x, y] = points[0];
  const radius = +shape.radius;
  if (shape.kind === "circle") return createSvgElement("circle", { cx: x, cy: y, r: radius });
  if (shape.kind === "sector") {
    const [startAngle, endAngle] = shape.angles.map((degrees) => (degrees * Math.PI) / 180);
    const formatArcPoint = (angle) =>
      `${x + radius * Math.cos(angle)} ${y - radius * Math.sin(angle)}`;
    const formatArc = (angle) => `A${radius} ${radius} 0 0 0 ${formatArcPoint(angle)}`;
    const arcs = formatArc((startAngle + endAngle) / 2) + formatArc(endAngle);
    return createSvgElement("path", { d: `M${x} ${y}L${formatArcPoint(startAngle)}${arcs}Z` });
  }
  if (shape.kind === "text") return createSvgElement("g");
  return createSvgElement(shape.kind === "line" ? "polyline" : "polygon", {
    points: points.join(" "),
  });
}

/** Return whether `fill` is a #rrggbb colour of low luminance. Other formats return false. */
function isDark(fill) {
  const [, ...channels] = /^#(..)(..)(..)$/.exec(fill) ?? [];
  const [red, green, blue] = channels.map((channel) => parseInt(channel, 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue < 125;
}

/** The SVG elements of one shape: its node, and a label in the layer above all shapes. */
class ShapeView {
  /** `extent` is the longer side of the scene in world units, and determines the label size. */
  constructor(shape, extent) {
    this.shape = shape;
    this.extent = extent;
    this.node = createShapeElement(shape);
    this.tooltip = this.node.appendChild(createSvgElement("title"));
    this.label = createSvgElement("text");
    this.applyStyle({});
  }

  /** Apply the shape's style merged with `overrides`, unless `overrides` is unchanged. */
  applyStyle(overrides) {
    const signature = JSON.stringify(overrides);
    if (signature === this.signature) return;
    this.signature = signature;
    const style = { ...this.shape, ...overrides };
    const isLine = this.shape.kind === "line";
    const isText = this.shape.kind === "text";
    const fill = isLine ? "none" : sanitizeColour(style.heat ?? style.fill, "none");
    const opacity = +(style.opacity ?? 1);
    setAttributes(this.node, {
      fill,
      opacity,
      stroke: sanitizeColour(
        style.stroke,
        isLine || !(this.shape.heat ?? this.shape.fill) ? FOREGROUND_COLOUR : "none",
      ),
      "stroke-width": +(style.width ?? 1),
    });
    this.tooltip.textContent = style.tip ?? "";
    this.label.textContent = style.label ?? "";
    if (!this.label.textContent) return;
    const box = computeBoundingBox([this.shape]);
    const maxFittingSize = Math.min(
      0.7 * box.height,
      (1.5 * box.width) / this.label.textContent.length,
    );
    const fontSize = Math.min(
      this.extent / (isText ? 36 : 45),
      isText || isLine ? Infinity : maxFittingSize,
    );
    const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
    // Use a scale transform, because browsers round very small font sizes.
    setAttributes(this.label, {
      transform: `translate(${x} ${y}) scale(${fontSize / 16})`,
      "font-size": 16,
      fill: isText
        ? sanitizeColour(style.fill, FOREGROUND_COLOUR)
        : isDark(fill) && opacity > 0.6
          ? "#fff"
          : FOREGROUND_COLOUR,
    });
  }
}

/** Return the operators and impasses in effect after `decisions[lastIndex]`, top state first. */
function computeGoalStack(decisions, lastIndex) {
  const stack = [];
  let depthLimit = Infinity;
  for (let index = lastIndex; index >= 0 && depthLimit > 3; index--) {
    const [, level, kind, name] = decisions[index];
    const depth = 2 * level + (kind === "operator" ? 1 : 0);
    if (depth >= depthLimit) continue;
    stack.push(decisions[index]);
    // The superstate has a selected operator only if the impasse is an operator no-change.
    depthLimit = kind === "impasse" && name !== "operator no-change" ? depth - 1 : depth;
  }
  return stack.reverse();
}

/**
 * Append one `^attribute value` line to `lines` for each value in `object`, recursively, and
 * return `lines`. Stops once `lines` is longer than MAX_PERCEPTION_LINES.
 */
function appendPerceptionLines(object, indent, lines) {
  for (const [name, values] of object[""] ?? Object.entries(object)) {
    for (const value of Array.isArray(values) ? values : [values]) {
      if (lines.length > MAX_PERCEPTION_LINES) return lines;
      if (value === null) continue;
      lines.push(`${indent}^${name} ${typeof value === "object" ? "" : value}`);
      if (typeof value === "object") appendPerceptionLines(value, `${indent}  `, lines);
    }
  }
  return lines;
}

/** Replace the children of `parent`. A fragment avoids the argument limit of a spread call. */
function replaceChildren(parent, children) {
  const fragment = new DocumentFragment();
  for (const child of children) fragment.append(child);
  parent.replaceChildren(fragment);
}

/** The view of one recorded run. */
class Panel {
  constructor(run, runIndex) {
    this.run = run;
    this.root = document.querySelector("template").content.firstElementChild.cloneNode(true);
    this.findElement("h2").textContent = run.title || `Run ${runIndex + 1}`;
    document.querySelector("main").append(this.root);
  }

  findElement(selector) {
    return this.root.querySelector(selector);
  }

  getShapes(indices) {
    return indices.map((index) => this.run.shapes[index]);
  }

  /** Select episode `episodeIndex`, or the last one if there are fewer, and return its shapes. */
  selectEpisode(episodeIndex) {
    this.episodeIndex = Math.min(episodeIndex, this.run.episodes.length - 1);
    const emptyEpisode = { steps: [], decisions: [], scenery: [], length: 0 };
    this.episode = this.run.episodes[this.episodeIndex] ?? emptyEpisode;
    const { scenery, steps } = this.episode;
    return this.getShapes([...new Set([...scenery, ...steps.flatMap((step) => step.shapes)])]);
  }

  /** Create the scenery and the legend for `shapes`, and fit the viewport to `box`. */
  buildScene(shapes, box) {
    this.extent = Math.max(box.width, box.height) || 1;
    const hasPicture = shapes.some((shape) => shape.points?.length);
    this.findElement("svg").toggleAttribute("hidden", !hasPicture);
    this.findElement("details").hidden = !this.episode.steps.length;
    this.findElement("details").open = !hasPicture;
    if (hasPicture) {
      const margin = this.extent / 30;
      const viewBox = [
        box.left - margin,
        box.top - margin,
        box.width + 2 * margin,
        box.height + 2 * margin,
      ];
      this.findElement("svg").setAttribute("viewBox", viewBox.join(" "));
    }
    this.shapeViews = new Map();
    this.scenery = this.getShapes(this.episode.scenery)
      .filter((shape) => shape.points?.length)
      .map((shape) => new ShapeView(shape, this.extent));
    replaceChildren(
      this.findElement(".scenery"),
      this.scenery.map((shapeView) => shapeView.node),
    );
    const legend = new Map(
      shapes.filter((shape) => shape.legend).map((shape) => [shape.legend, shape]),
    );
    for (const [caption, fill] of shapes.some((shape) => shape.heat) ? this.run.scale : []) {
      legend.set(caption, { fill });
    }
    replaceChildren(
      this.findElement(".legend"),
      [...legend].map(([caption, shape]) => {
        const item = createElement("li", caption);
        item.prepend(createElement("span"));
        item.firstChild.style.background = sanitizeColour(
          shape.fill,
          sanitizeColour(shape.stroke, FOREGROUND_COLOUR),
        );
        item.firstChild.style.opacity = +(shape.opacity ?? 1);
        return item;
      }),
    );
  }

  /** Return the last slider position of the episode. `unit` is "step" or "decision". */
  getLastPosition(unit) {
    return unit === "step" ? Math.max(this.episode.steps.length - 1, 0) : this.episode.length;
  }

  /**
   * Render the episode at `position`. If `unit` is "step", this is the world after that step,
   * with the decision that caused it.
   */
  renderPosition(unit, position) {
    const { steps, decisions, ending, outcome, length } = this.episode;
    position = Math.min(position, this.getLastPosition(unit));
    const isLastPosition = position === this.getLastPosition(unit);
    const decision = unit === "step" ? (isLastPosition ? length : steps[position].at) : position;
    const stepIndex =
      unit === "step" && steps.length
        ? position
        : searchLastIndex(steps, ({ at }) => at <= decision);
    const reward = steps.slice(0, stepIndex + 1).reduce((sum, step) => sum + (step.reward ?? 0), 0);
    const status = [`decision ${decision} of ${length}`];
    if (steps.length) status.unshift(`step ${stepIndex} of ${steps.length - 1}`);
    if (this.run.episodes.length > 1) status.unshift(`episode ${this.episodeIndex + 1}`);
    if (steps.some((step) => step.reward !== null)) status.push(`reward ${+reward.toFixed(3)}`);
    if (isLastPosition && ending) status.push(outcome ? `${ending}: ${outcome}` : ending);
    this.findElement(".status").textContent = status.join(" · ");
    this.renderStack(
      computeGoalStack(
        decisions,
        searchLastIndex(decisions, ([number]) => number <= decision),
      ),
    );
    if (stepIndex < 0) return;
    const commands =
      steps[stepIndex].at === decision || unit === "step" ? steps[stepIndex].commands : [];
    this.findElement(".commands").textContent = commands
      .map(([text, response]) =>
        response?.status === "error" ? `${text} failed: ${response.reason ?? ""}` : text,
      )
      .join("\n");
    const perception = this.run.perceptions[steps[stepIndex].perception];
    this.findElement("pre").textContent = appendPerceptionLines(perception, "", []).join("\n");
    this.renderWorld(stepIndex);
  }

  renderStack(stack) {
    const lines = stack.map(([, level, kind, name, details]) => {
      const augmentations = Object.entries(details).map(([path, value]) => ` ^${path} ${value}`);
      const text =
        kind === "operator" ? `operator ${name}${augmentations.join("")}` : `substate: ${name}`;
      const line = createElement("li", text, kind === "operator" ? "operator" : "impasse");
      line.style.paddingLeft = `${Math.min(kind === "operator" ? level : level - 1, 20)}em`;
      return line;
    });
    replaceChildren(this.findElement(".stack"), [createElement("li", "top state"), ...lines]);
  }

  /** Render the shapes of step `stepIndex`, and the persistent shapes of previous steps. */
  renderWorld(stepIndex) {
    const visibleShapes = new Set();
    this.episode.steps.slice(0, stepIndex + 1).forEach((step, index) => {
      for (const shape of this.getShapes(step.shapes)) {
        if (index !== stepIndex && !shape.stays) continue;
        visibleShapes.delete(shape); // Reinsert it last, so that it overrides previous shapes.
        visibleShapes.add(shape);
      }
    });
    const styles = new Map();
    const gauges = new Map();
    const movingViews = [];
    for (const shape of visibleShapes) {
      if (shape.kind === "restyle") styles.set(shape.key, { ...styles.get(shape.key), ...shape });
      else if (shape.kind === "gauge") gauges.set(shape.key, shape.label);
      else if (shape.points?.length) {
        if (!this.shapeViews.has(shape))
          this.shapeViews.set(shape, new ShapeView(shape, this.extent));
        movingViews.push(this.shapeViews.get(shape));
      }
    }
    for (const shapeView of this.scenery)
      shapeView.applyStyle(styles.get(shapeView.shape.key) ?? {});
    replaceChildren(
      this.findElement(".moving"),
      movingViews.map((shapeView) => shapeView.node),
    );
    const labels = [...this.scenery, ...movingViews].map((shapeView) => shapeView.label);
    replaceChildren(
      this.findElement(".labels"),
      labels.filter((label) => label.textContent),
    );
    const gaugeElements = [...gauges].flatMap(([name, value]) => [
      createElement("dt", name),
      createElement("dd", value),
    ]);
    replaceChildren(this.findElement(".gauges"), gaugeElements);
  }
}

const panels = JSON.parse(getElement("runs").textContent).map(
  (run, index) => new Panel(run, index),
);
const slider = getElement("slider");
let playbackTimer = null;

function renderPanels() {
  const unit = getElement("unit").value;
  slider.max = Math.max(0, ...panels.map((panel) => panel.getLastPosition(unit)));
  getElement("position").textContent = `${slider.value} / ${slider.max}`;
  for (const panel of panels) panel.renderPosition(unit, +slider.value);
}

function loadSelectedEpisode() {
  const shapes = panels.map((panel) => panel.selectEpisode(+getElement("episode").value));
  const box = computeBoundingBox(shapes.flat()); // All panels share one scale, for comparison.
  panels.forEach((panel, index) => panel.buildScene(shapes[index], box));
  slider.value = 0;
  renderPanels();
}

function moveSlider(offset) {
  slider.value = +slider.value + offset;
  renderPanels();
  if (slider.value === slider.max) setPlaying(false);
}

function setPlaying(isPlaying) {
  clearInterval(playbackTimer);
  playbackTimer = isPlaying
    ? setInterval(() => moveSlider(1), 1000 / getElement("speed").value)
    : null;
  getElement("play").textContent = isPlaying ? "Pause" : "Play";
}

const episodeCount = Math.max(1, ...panels.map((panel) => panel.run.episodes.length));
for (let index = 0; index < episodeCount; index++) {
  getElement("episode").add(new Option(`episode ${index + 1}`, index));
}
getElement("episode").hidden = episodeCount === 1;
if (!panels.some((panel) => panel.run.perceptions.length)) {
  getElement("unit").value = "decision";
  getElement("unit").hidden = true;
}
slider.oninput = renderPanels;
getElement("episode").onchange = loadSelectedEpisode;
getElement("back").onclick = () => moveSlider(-1);
getElement("forward").onclick = () => moveSlider(1);
getElement("speed").onchange = () => setPlaying(playbackTimer !== null);
getElement("play").onclick = () => {
  if (playbackTimer === null && slider.value === slider.max) slider.value = 0;
  setPlaying(playbackTimer === null);
};
getElement("unit").onchange = () => {
  // Convert the slider position to the new unit, using the steps of the first run.
  const { steps } = panels[0].episode;
  const position = +slider.value;
  slider.max = Number.MAX_SAFE_INTEGER;
  slider.value =
    getElement("unit").value === "step"
      ? searchLastIndex(steps, (step) => step.at <= position)
      : ((steps[position] ?? steps.at(-1))?.at ?? 0);
  renderPanels();
};
loadSelectedEpisode();
