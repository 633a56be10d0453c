// The text around the view. Names come from users, so they only ever enter the page as text nodes.

const KMH = 3.6; // per m/s
const GRAVITY = 9.81; // m/s²
const FULL_LOAD = 10000; // N that fill a tyre's bar
const HIGH_SLIP = 0.12; // ratio or radians from which a tyre's figure is highlighted
const RUN_UP = 3; // s before an event at which a jump to it lands
const FLAGS = { off_course: "Off course", wall_contact: "Wall", car_contact: "Contact", ghost: "Recovering" };
const DEEDS = {
  pass: "passes",
  rear_end: "rear-ends",
  sideswipe: "sideswipes",
  corner: "corner contact with",
  brake_test: "brake-tests",
  wrong_way: "wrong way into",
  racing_incident: "racing incident with",
  knocked_off: "knocks off",
  wall: "hits the wall",
  recovery: "is recovered",
  track_limits: "is charged for track limits",
};

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function write(element, text) {
  if (element.textContent !== String(text)) element.textContent = text;
}

function clock(seconds, decimals = 3) {
  const rounded = Number(seconds.toFixed(decimals));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(decimals + 3, "0")}`;
}

const fixed = (value, decimals) => value.toFixed(decimals).replace(/^-(?=[0.]*$)/, "");
const figure = (text = "") => make("span", "figure", text);
const orEmpty = (rows, words) => (rows.length ? rows : [make("p", "empty", words)]);

function badge(car, element = make("span", "badge")) {
  Object.assign(element.style, { background: look.liveries[car], color: look.inks[car] });
  return Object.assign(element, { textContent: car, title: entrants[car].driver });
}

/** A labelled bar with figures after it. Returns what sets them. */
function addBar(parent, label, colour, count) {
  const [bar, figures] = [make("i", ""), Array.from({ length: count }, () => figure())];
  bar.style.color = colour;
  parent.append(make("div", "row", make("span", "label", label), make("span", "trough", bar), ...figures));
  return (from, to, ...texts) => {
    Object.assign(bar.style, { left: `${100 * Math.min(from, to)}%`, width: `${100 * Math.abs(to - from)}%` });
    texts.forEach((text, index) => write(figures[index], text));
    return figures;
  };
}

function standingsPanel(player) {
  byId("tower").style.setProperty("--cars", entrants.length);
  const rows = entrants.map(({ driver }, car) => {
    const cells = [make("span", "figure rank dim"), make("span", "warning"), figure(), make("span", "figure dim")];
    const row = make("button", "row", cells[0], badge(car), make("span", "wide driver", driver), ...cells.slice(1));
    byId("tower").append(Object.assign(row, { title: driver, onclick: () => player.follow(car) }));
    return [row, cells];
  });
  return (moment, followed) =>
    moment.order.forEach((car, rank) => {
      const [row, cells] = rows[car];
      const [status, penalty] = [moment.status(car), moment.held(car, "penalty")];
      const gaps = rank ? [0, rank - 1].map((ahead) => moment.gap(car, moment.order[ahead])) : ["Leader", ""];
      const note = (penalty >= 0.05 ? `${Number(penalty.toFixed(1))}s` : "") + (status === "finished" ? " ⚑" : "");
      [rank + 1, note, ...(status === "retired" ? ["Out", ""] : gaps)].forEach((text, at) => write(cells[at], text));
      row.style.setProperty("--rank", rank);
      row.ariaPressed = car === followed;
    });
}

function carPanel() {
  const bars = { throttle: "var(--good)", brake: "var(--bad)", steering: "var(--steer)", slipstream: "var(--best)" };
  const inputs = Object.entries(bars).map(([name, colour]) => [name, addBar(byId("inputs"), name, colour, 1)]);
  const tyres = description.wheels.map((wheel) => [wheel, addBar(byId("tyres"), wheel.replace("_", " "), "var(--dim)", 3)]);
  return (moment, car) => {
    const [held, smooth] = [(name) => moment.held(car, name), (name) => moment.smooth(car, name)];
    const [lap, status] = [held("laps") + 1, moment.status(car)];
    const texts = {
      driver: entrants[car].driver,
      car: `${entrants[car].name} · ${entrants[car].car}`,
      lap: description.laps ? `Lap ${Math.min(lap, description.laps)} / ${description.laps}` : `Lap ${lap}`,
      place: `P${held("place")}`,
      "lap-clock": status === "running" ? clock(Math.max(moment.time - held("lap_start"), 0), 1) : status,
      corner: cornerAt(smooth("progress")),
      speed: fixed(KMH * smooth("speed"), 0),
      gear: held("gear"),
      rpm: `${fixed(held("rpm"), 0)} rpm`,
      g: fixed(Math.hypot(smooth("forward_acceleration"), smooth("leftward_acceleration")) / GRAVITY, 1),
      flags: Object.keys(FLAGS).filter(held).map((name) => FLAGS[name]).join(" · "),
    };
    for (const [id, text] of Object.entries(texts)) write(byId(id), text);
    badge(car, byId("badge"));
    for (const [name, set] of inputs) {
      const value = smooth(name);
      set(...(name === "steering" ? [0.5, 0.5 - value / 2] : [0, value]), `${fixed(100 * value, 0)}%`);
    }
    for (const [wheel, set] of tyres) {
      const [load, ratio, angle] = ["tyre_load", "slip_ratio", "slip_angle"].map((name) => smooth(`${name}_${wheel}`));
      const words = [`${fixed(load / 1000, 1)} kN`, `${fixed(100 * ratio, 0)}%`, `${fixed((angle * 180) / Math.PI, 1)}°`];
      const figures = set(0, load / FULL_LOAD, ...words);
      [ratio, angle].forEach((slip, index) => figures[index + 1].classList.toggle("warning", Math.abs(slip) > HIGH_SLIP));
    }
  };
}

function rewardsPanel() {
  const { names, cars } = description.rewards;
  const rows = [...names, "sum"].map((name) => make("div", "row", make("span", "wide", name), figure(), figure()));
  const note = make("p", "empty", "Bots earn no reward.");
  byId("rewards").append(note, ...rows);
  return ({ time }, car) => {
    note.hidden = car < cars;
    rows.forEach((row) => (row.hidden = !note.hidden));
    if (!note.hidden) return;
    const [totals, before] = [time, time - 1].map((at) => {
      const terms = names.map((_, term) => rewardSoFar(car, term, at));
      return [...terms, terms.reduce((sum, term) => sum + term, 0)];
    });
    rows.forEach(({ children: [, recent, total] }, term) => {
      const gained = totals[term] - before[term];
      write(recent, fixed(gained, 2));
      write(total, fixed(totals[term], Math.abs(totals[term]) < 1000 ? 2 : 0));
      recent.className = `figure ${Math.abs(gained) < 0.005 ? "dim" : gained > 0 ? "good" : "bad"}`;
    });
  };
}

/** A list whose rows dim until their time comes. It is built again when `keyOf` changes. */
function timedList(list, keyOf, rowsOf, emptyWords) {
  let key, rows, passed;
  return ({ time }, car) => {
    if (key !== keyOf(car)) {
      [key, rows, passed] = [keyOf(car), rowsOf(car), null];
      list.replaceChildren(...orEmpty(rows.map(([, row]) => row), emptyWords));
    }
    const count = rows.findLastIndex(([at]) => at <= time) + 1;
    if (count === passed || !rows.length) return;
    passed = count;
    rows.forEach(([, row], index) => row.classList.toggle("to-come", index >= count));
    if (!list.matches(":hover")) list.scrollTop = rows[Math.max(count - 1, 0)][1].offsetTop - list.clientHeight / 2;
  };
}

function lapsPanel(player) {
  const rowsOf = (car) => {
    const best = Math.min(...lapsOf(car).filter((lap) => lap.valid).map((lap) => lap.seconds));
    return lapsOf(car).map(({ time, seconds, valid }, index) => {
      const [style, note] = !valid ? ["invalid", "invalid"] : seconds === best ? ["best", "best"] : ["", `+${(seconds - best).toFixed(3)}`];
      const cells = [make("span", `figure lap-time ${style}`, clock(seconds)), make("span", "figure dim", note)];
      const row = make("button", "row", make("span", "wide", `Lap ${index + 1}`), ...cells);
      return [time, Object.assign(row, { onclick: () => player.seek(time - seconds) })];
    });
  };
  return timedList(byId("laps"), (car) => car, rowsOf, "No lap was completed.");
}

const involves = (event, car) => event.car === car || event.other === car;

function eventsPanel(player) {
  const filters = {
    all: () => true,
    car: involves,
    passes: (event) => event.kind === "pass",
    verdicts: (event) => event.kind !== "pass",
  };
  const rowOf = ({ time, kind, car, other, seconds }) => {
    const deed = make("span", "wide", badge(car), DEEDS[kind] ?? kind, other === null ? "" : badge(other));
    const where = cornerAt(new Moment(time).smooth(car, "progress"));
    const row = make("button", "row", make("span", "time dim", clock(time, 1)), deed, make("span", "warning", seconds ? `+${Number(seconds.toFixed(2))} s` : ""));
    row.title = [entrants[car].driver, DEEDS[kind], entrants[other]?.driver, where && `at ${where}`].filter(Boolean).join(" ");
    row.onclick = () => {
      player.follow(car);
      player.seek(time - RUN_UP);
    };
    return [time, row];
  };
  const filter = byId("filter");
  const rowsOf = (car) => happenings.filter((event) => event.kind !== "lap" && filters[filter.value](event, car)).map(rowOf);
  return timedList(byId("events"), (car) => (filter.value === "car" ? car : filter.value), rowsOf, "None.");
}

function marksPanel() {
  let shown;
  return (_, car) => {
    if (car === shown) return;
    shown = car;
    const marks = happenings.filter((event) => involves(event, car)).map((event) => {
      const mark = make("i", { lap: "dim", pass: event.car === car ? "good" : "bad" }[event.kind] ?? "warning");
      mark.style.left = `${(100 * (event.time - firstTime)) / (lastTime - firstTime)}%`;
      return mark;
    });
    byId("marks").replaceChildren(...marks);
  };
}

function fillClassification(results) {
  const total = (result) => result.race_time + result.penalty;
  for (const result of results) {
    const car = entrants.findIndex(({ name }) => name === result.name);
    const time = result.position === 1 ? clock(total(result)) : `+${(total(result) - total(results[0])).toFixed(3)}`;
    const laps = result.lap_times.map((seconds, lap) =>
      make("span", `lap-time ${!result.laps_valid[lap] ? "invalid" : seconds === result.best_lap ? "best" : ""}`, clock(seconds)),
    );
    const cells = [
      [result.position],
      [badge(car), entrants[car].driver],
      [result.status === "finished" ? time : result.status],
      [result.penalty ? `${result.penalty.toFixed(1)} s` : ""],
      [result.faults || ""],
      laps,
    ];
    byId("results").querySelector("tbody").append(make("tr", "", ...cells.map((cell) => make("td", "", ...cell))));
  }
}
