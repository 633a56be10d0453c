// Making elements and wording numbers. Names come from users, so they only ever enter the page as text nodes.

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

/** With enough decimals to tell one frame from the next. */
const frameClock = (seconds) => clock(seconds, Math.abs(10 * step - Math.round(10 * step)) < 1e-6 ? 1 : 3);

const fixed = (value, decimals) => value.toFixed(decimals).replace(/^-(?=[0.]*$)/, "");
const inSeconds = (value, decimals) => `${Number(value.toFixed(decimals))} s`;

/** At least two decimals and four significant digits, since reward terms come in every size. */
function precise(value) {
  const size = Math.abs(value);
  if (size && (size < 0.001 || size >= 1e6)) return value.toExponential(3);
  return size && size < 10 ? value.toPrecision(4) : fixed(value, 2);
}

const figure = (text = "") => make("span", "figure", text);

function badge(car, element = make("span", "badge")) {
  Object.assign(element.style, { background: look.liveries[car], color: look.inks[car] });
  return Object.assign(element, { textContent: car, title: entrants[car].driver });
}

const hasTeams = entrants.some(({ team }) => team !== null);
const isMixed = entrants.some(({ car }) => car !== entrants[0].car);
const teamName = (team) => (typeof team === "number" ? `team ${team}` : team);

/** A car's driver, then its team and its kind where the race has several. */
function nameplate(car) {
  const { driver, team, car: kind } = entrants[car];
  const tags = [hasTeams && make("small", "team", teamName(team)), isMixed && make("small", "kind", kind)];
  return make("span", "wide words", make("span", "driver", driver), make("span", "words", ...tags.filter(Boolean)));
}
