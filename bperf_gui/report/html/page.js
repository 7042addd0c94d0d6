// Text from a trace is only ever set as `textContent` or `title`.
"use strict";

function setUpRequests(box) {
  const buttons = [...box.querySelectorAll("[data-request]")];
  const waterfalls = [...box.querySelectorAll(".waterfall")];
  const show = (chosen) =>
    buttons.forEach((button, at) => {
      button.setAttribute("aria-pressed", at === chosen);
      waterfalls[at].hidden = at !== chosen;
    });
  buttons.forEach((button, at) => button.addEventListener("click", () => show(at)));
  box.addEventListener("click", ({ target }) => {
    if (!target.matches(".track b")) return;
    const waterfall = target.closest(".waterfall");
    waterfall.querySelector(".chosen")?.classList.remove("chosen");
    target.classList.add("chosen");
    waterfall.querySelector(".picked").textContent = `${target.closest(".lane").dataset.name}, ${target.title}`;
  });
  show(0);
}

function setUpLink(link) {
  link.addEventListener("click", () => {
    const button = document.querySelector(`[data-request="${link.dataset.show}"]`);
    const fold = button.closest("details");
    fold.open = true;
    button.click();
    fold.scrollIntoView();
  });
}

function setUpFlame(box) {
  const ROW_PX = 18, NARROWEST = 0.0008, NARROWEST_NAMED = 0.025;
  const { texts, frames: rows } = JSON.parse(box.querySelector("script").textContent);
  const [canvas, search, zoomOut, matched, picked] = [".frames", "input", "button", "output", ".picked"].map(
    (selector) => box.querySelector(selector),
  );
  // A caller comes before its callees.
  const frames = [];
  for (const [caller, start, width, colour, name, source, time] of rows) {
    const parent = frames[caller];
    const about = [name, source, time].map((text) => texts[text]).filter(Boolean).join(" · ");
    const depth = parent ? parent.depth + 1 : 0;
    frames.push({ parent, depth, start, width, colour: texts[colour], name: texts[name], source: texts[source], about });
  }
  const frameOf = new WeakMap();
  let zoomed = frames[0];

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const above = new Set(), inside = new Set([zoomed]), withinMatch = new Set();
    for (let frame = zoomed.parent; frame; frame = frame.parent) above.add(frame);
    const drawn = document.createDocumentFragment();
    let share = 0, deepest = 0;
    for (const frame of frames) {
      const matches = wanted && `${frame.name} ${frame.source}`.toLowerCase().includes(wanted);
      // A match within a match adds no time.
      if (matches && !withinMatch.has(frame.parent)) share += frame.width;
      if (matches || withinMatch.has(frame.parent)) withinMatch.add(frame);
      if (inside.has(frame.parent)) inside.add(frame);
      const width = above.has(frame) ? 1 : inside.has(frame) ? frame.width / zoomed.width : 0;
      if (width < NARROWEST) continue;
      const left = above.has(frame) ? 0 : (frame.start - zoomed.start) / zoomed.width;
      const element = drawn.appendChild(document.createElement("div"));
      Object.assign(element.style, {
        left: `${100 * left}%`, width: `${100 * width}%`, top: `${frame.depth * ROW_PX}px`, background: frame.colour,
      });
      element.classList.toggle("above", above.has(frame));
      element.classList.toggle("found", Boolean(matches));
      element.textContent = width >= NARROWEST_NAMED ? frame.name : "";
      element.title = frame.about;
      frameOf.set(element, frame);
      deepest = Math.max(deepest, frame.depth);
    }
    canvas.replaceChildren(drawn);
    canvas.style.height = `${(deepest + 1) * ROW_PX}px`;
    const percent = share < 0.001 ? "Under 0.1" : (100 * share).toFixed(1);
    matched.textContent = !wanted ? "" : share ? `${percent}% of the whole graph` : "No frame matches";
    zoomOut.disabled = zoomed === frames[0];
  }

  function zoomTo(frame) {
    zoomed = frame ?? zoomed;
    draw();
  }

  canvas.addEventListener("click", ({ target }) => zoomTo(frameOf.get(target)));
  canvas.addEventListener("mouseover", ({ target }) => (picked.textContent = target.title || picked.textContent));
  zoomOut.addEventListener("click", () => zoomTo(frames[0]));
  search.addEventListener("input", draw);
  draw();
}

document.querySelectorAll(".requests").forEach(setUpRequests);
document.querySelectorAll("[data-show]").forEach(setUpLink);
document.querySelectorAll(".flame").forEach(setUpFlame);
