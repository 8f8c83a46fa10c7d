// SPDX-License-Identifier: MIT
// Zooms and searches the flame graphs of flames.c. A change needs a new hash in flames.h.
"use strict";
const NARROWEST_SHOWN = 0.001;

for (const graph of document.querySelectorAll(".flames")) {
  const [form, input, output, area] =
    ["form", "input", "output", ".frames"].map(part => graph.querySelector(part));
  // Each frame comes before its callees, and after its caller's earlier ones.
  const frames = [...area.children].map(element => {
    const [x, width, level] =
      ["--x", "--w", "--y"].map(key => Number(element.style.getPropertyValue(key)));
    return { element, x, width, level, name: element.textContent.toLowerCase() };
  });
  const path = [];
  for (const frame of frames) {
    frame.caller = path[frame.level - 1];
    path[frame.level] = frame;
  }
  let top = frames[0];

  const update = () => {
    const wanted = input.value.toLowerCase();
    const callers = new Set();
    let found = 0, levels = 0;
    for (let frame = top; frame; frame = frame.caller)
      callers.add(frame);
    for (const frame of frames) {
      const matches = wanted !== "" && frame.level > 0 && frame.name.includes(wanted);
      const wasCounted = frame !== top && frame.caller?.isCounted;
      frame.isInView = frame === top || frame.caller?.isInView;
      frame.isCounted = frame.isInView && (matches || wasCounted);
      if (frame.isCounted && !wasCounted)
        found += frame.width;
      frame.element.classList.toggle("found", matches);
      frame.element.hidden =
        !callers.has(frame) && !(frame.isInView && frame.width >= top.width * NARROWEST_SHOWN);
      if (!frame.element.hidden)
        levels = Math.max(levels, frame.level + 1);
    }
    area.style.setProperty("--from", top.x);
    area.style.setProperty("--span", top.width);
    area.style.setProperty("--levels", levels);
    output.textContent =
      wanted && `Matches: ${(100 * found / top.width).toFixed(1)}% of ${top.element.textContent}`;
  };

  area.onclick = event => {
    top = frames.find(frame => frame.element === event.target) ?? top;
    update();
  };
  input.oninput = update;
  form.onsubmit = event => event.preventDefault();
  form.onreset = () => {
    input.value = "";
    top = frames[0];
    update();
  };
  form.hidden = false;
}
