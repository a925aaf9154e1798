// A small line chart.

import { svg } from "./dom.js";

const LEFT = 46;
const RIGHT = 10;
const PAD = 11;

/**
 * `values` and `steps` (a dashed staircase) may have gaps. They are spread evenly, or by their `places`.
 * `ticks` are [value, label], lowest first.
 */
export function chart(options) {
  const { label, values, steps = [], ticks, width, height, cursor, onSeek } = options;
  const { places = [...values.keys()], base = ticks[0][0] } = options;
  const low = ticks[0][0];
  const high = ticks.at(-1)[0];
  const last = Math.max(1, places.at(-1) - places[0]);
  const x = (index) => LEFT + ((width - LEFT - RIGHT) * (places[index] - places[0])) / last;
  const y = (value) => PAD + ((height - 2 * PAD) * (high - value)) / (high - low);
  const placed = (series) => series.flatMap((value, index) => (value == null ? [] : [[x(index), y(value)]]));
  const points = placed(values);
  const stairs = placed(steps);
  const dots =
    cursor === undefined ? points.slice(-40) : values[cursor] == null ? [] : [[x(cursor), y(values[cursor])]];
  const picture = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    ticks.flatMap(([value, text]) => [
      svg("path", { class: "axis", d: `M${LEFT} ${y(value)}H${width - RIGHT}` }),
      svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, text),
    ]),
    points.length > 1 && [
      svg("path", { class: "area", d: `M${points[0][0]} ${y(base)}L${points.join("L")}V${y(base)}Z` }),
      svg("path", { class: "curve", d: `M${points.join("L")}` }),
    ],
    stairs.length > 1 &&
      svg("path", { class: "exact", d: `M${stairs[0]}${stairs.map(([a, b]) => `H${a}V${b}`).join("")}` }),
    cursor !== undefined && svg("path", { class: "cursor", d: `M${x(cursor)} 4V${height - 4}` }),
    dots.map(([cx, cy]) => svg("circle", { cx, cy, r: 3 })),
  );
  if (onSeek) {
    picture.addEventListener("click", (event) => {
      const box = picture.getBoundingClientRect();
      const across = ((event.clientX - box.left) * width) / box.width;
      onSeek(
        Math.max(
          0,
          Math.min(values.length - 1, Math.round((last * (across - LEFT)) / (width - LEFT - RIGHT))),
        ),
      );
    });
  }
  return picture;
}

/** A chart whose axis runs between multiples of `step`, and no higher than `most`. */
export function trend({ step, format, most = Infinity, ...options }) {
  const high = Math.min(most, step * (Math.floor(Math.max(...options.values) / step) + 1));
  const low = Math.min(high - step, step * Math.floor(Math.min(...options.values) / step));
  const ticks = [low, (low + high) / 2, high].map((value) => [value, format(value)]);
  return chart({ ...options, ticks, width: Math.min(480, innerWidth - 40), height: 130 });
}
