# SPDX-License-Identifier: MIT
"""`summary --html`, as Chromium lays it out."""
import base64
import hashlib
import html
import json
import os
import re
import shutil

import pytest

from harness.kernel import HOSTILE_NAMES, Kernel, with_hostile_names
from harness.programs import ROOT, Program

# The pages forbid any script but their own, so one that frames them looks inside.
OBSERVER = """<script>
const look = page => ({
  active: page.querySelectorAll('[src], [onload], [href]:not([href^="#"])').length,
  scripts: page.querySelectorAll('script').length,
  overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  sections: Object.fromEntries([...page.querySelectorAll('section')].map(section => [section.id, {
    text: section.innerText,
    labels: [...section.querySelectorAll('td:first-child')].map(cell => cell.textContent),
    shapes: [...section.querySelectorAll('rect, path, .frames div')].map(shape => ({
      title: shape.title ?? (shape.querySelector('title') ??
        shape.parentNode.querySelector(':scope > title'))?.textContent ?? shape.tagName,
      ...shape.getBoundingClientRect().toJSON()})),
    steps: section.id == 'span_flames' && use(section)}]))});
function use(graph) {
  const frames = [...graph.querySelectorAll('.frames div')], input = graph.querySelector('input');
  const click = name => () => frames.find(frame => frame.textContent == name)?.click();
  const type = text => () => { input.value = text; input.dispatchEvent(new Event('input')) };
  return [type(''), type('PARSE'), click('query'), click('tiny'), click('one'),
          () => graph.querySelector('button').click()].map(step => (step(), {
    shown: frames.filter(frame => frame.offsetHeight).map(frame => frame.textContent + ' ' +
      Math.round(100 * frame.offsetWidth / frame.parentNode.offsetWidth)).join(', '),
    found: graph.querySelectorAll('.found').length,
    result: graph.querySelector('output').innerText}));
}
onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll('iframe')].map(frame => look(frame.contentDocument)));
</script>"""


def in_browser(folder, names):
    if not shutil.which("chromium"):
        pytest.skip("no Chromium")
    (folder / "observer.html").write_text(OBSERVER + "".join(
        f'<iframe width="1200" src="{name}.html"></iframe>' for name in names))
    dom = Program("chromium")(
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update",
        "--allow-file-access-from-files", *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={folder}/profile", "--dump-dom", f"file://{folder}/observer.html").stdout
    pages = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    assert not any(page["active"] or page["overflows"] or page["scripts"] > 1 for page in pages)
    return [page["sections"] for page in pages]


def shapes(section, title):
    return [shape for shape in section["shapes"] if re.match(title, shape["title"])]


def with_spans():
    trace = Kernel()
    trace.add({ts: trace.marker(1, f"B|1|{name}" if name else "E") for ts, name in {
        1: "request", 10001: "parse", 12001: "parse", 13001: None, 20001: None, 50001: "query",
        60001: "parse", 80001: None, 80002: "tiny", 80012: None, 90001: None,
        100001: None}.items()})
    return trace


def test_the_pictures_show_the_figures_and_names_stay_text(flyrec, shared, tmp_path):
    traces = {"hog": shared / "traces/kinds/rt-hog.dat",
              "stacks": shared / "traces/kinds/stacks.dat",
              "names": with_hostile_names().write(tmp_path / "<img src=x>.dat"),
              "spans": with_spans().write(tmp_path / "spans.dat"),
              "off_cpu": shared / "traces/causes/off-cpu-stacks.dat"}
    for name, path in traces.items():
        flyrec("summary", "--html", tmp_path / f"{name}.html", path)
    hog, stacks, names, spans, off_cpu = in_browser(tmp_path, traces)

    assert "cyclictest (pid 362, RT 90) waited 83.3 ms" in hog["worst_waits"]["text"]
    wait, rival = (shapes(hog["worst_waits"], f"{name}: 83")[0] for name in ("cyclictest", "hog"))
    assert wait["width"] > 500 and rival["top"] > wait["top"]
    assert rival["right"] == pytest.approx(wait["right"], abs=1)
    assert [shape["width"] > 300 and shape["height"] > 50
            for shape in shapes(hog["cpus"], "path")] == [True, True]
    assert shapes(hog["wakeups"], "1 from 67.1 ms to 134 ms")[0]["height"] > 3

    folded = flyrec("export", "--format", "folded", traces["stacks"]).stdout.splitlines()
    idle = sum(int(line.split()[-1]) for line in folded if line.startswith("<idle>;"))
    (frame,) = shapes(stacks["stacks"], f"<idle>: {idle} stacks")
    floor = sum(one["width"] for one in stacks["stacks"]["shapes"] if one["top"] == frame["top"])
    assert frame["width"] / floor == pytest.approx(idle / 256, rel=0.01)
    assert "stacks" not in hog and "wakeups" not in stacks

    for part in ("wakeups", "spans"):
        assert sorted(names[part]["labels"]) == sorted(HOSTILE_NAMES.values())
    assert len(shapes(names["counters"], "path")) == len(HOSTILE_NAMES)
    assert shapes(names["worst_waits"], "<script>: ")
    assert set(HOSTILE_NAMES.values()) <= {shape["title"].rsplit(": ", 1)[0]
                                           for shape in names["span_flames"]["shapes"]}

    whole = "all 100, one 100, request 100, parse 10, parse 1, query 40, parse 20"
    assert [tuple(step.values()) for step in spans["span_flames"]["steps"]] == [
        (whole, 0, ""), (whole, 3, "Matches: 30.0% of all"),
        ("all 100, one 100, request 100, query 100, parse 50", 3, "Matches: 50.0% of query"),
        ("all 100, one 100, request 100, query 100, tiny 100", 3, "Matches: 0.0% of tiny"),
        (whole, 3, "Matches: 30.0% of one"), (whole, 0, "")]
    rows = json.loads(flyrec("summary", "--json", traces["off_cpu"]).stdout)["off_cpu"]
    everything, sleep = (sum(shape["width"] for shape in shapes(off_cpu["off_cpu_flames"], name))
                         for name in ("all: ", "do_nanosleep: "))
    assert sleep / everything == pytest.approx(
        sum(row["total"] for row in rows if "do_nanosleep" in row["stack"]) /
        sum(row["total"] for row in rows), rel=0.01)


def test_only_the_flame_graphs_script_may_run(flyrec, tmp_path):
    script = (ROOT / "lib/output/flames.js").read_text()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = flyrec("summary", "--html", "-", with_spans().write(tmp_path / "a.dat")).stdout
    assert re.findall("(?s)<script>(.*?)</script>", page) == [script]
    assert re.search('content="(default-src.*)"', page)[1] == (
        f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'")


def test_a_level_is_drawn_from_one_reading_to_the_next(flyrec, tmp_path):
    trace = Kernel()
    trace.add({100: trace.real(name=1, value="5"), 200: trace.real(name=1, value="1")})
    page = flyrec("summary", "--html", "-", trace.write(tmp_path / "a.dat")).stdout
    assert re.findall(r"M\d+ 100V([\d.]+)h", page) == ["0.0"] * 100 + ["78.4"]
