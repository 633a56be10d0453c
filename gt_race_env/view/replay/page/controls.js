// The keys, the buttons and the address, and starting the page.

const ZOOM_STEP = 1.4;
const SKIP = 5; // s
const MENU_KEYS = [" ", "ArrowUp", "ArrowDown"];

const keys = {
  " ": () => player.toggle(),
  ArrowLeft: () => player.skip(-SKIP),
  ArrowRight: () => player.skip(SKIP),
  ArrowUp: () => player.followNeighbour(-1),
  ArrowDown: () => player.followNeighbour(1),
  ",": () => player.step(-1),
  ".": () => player.step(1),
  "+": () => player.zoom(ZOOM_STEP),
  "-": () => player.zoom(1 / ZOOM_STEP),
  c: () => player.set({ overview: !player.overview }),
};
const buttons = { play: " ", "step-back": ",", "step-on": ".", "zoom-in": "+", "zoom-out": "-", overview: "c" };

// A menu keeps its own keys only if it was reached with Tab, since someone with no mouse needs them.
let tabbedTo = null;
addEventListener("keyup", (event) => event.key === "Tab" && (tabbedTo = event.target));
addEventListener("pointerdown", () => {
  tabbedTo = null;
  write(byId("notice"), "");
});

addEventListener("keydown", (event) => {
  const action = keys[event.key] ?? keys[event.key.toLowerCase()];
  const menu = event.target.closest("select");
  if (!action || event.ctrlKey || event.metaKey || event.altKey || byId("results").open) return;
  if (menu && menu === tabbedTo && MENU_KEYS.includes(event.key)) return;
  event.preventDefault();
  menu?.blur();
  write(byId("notice"), "");
  action();
});

function goToAddress() {
  const { car, frame, complaint } = readAddress();
  const playing = frame === null && !matchMedia("(prefers-reduced-motion)").matches;
  player.set({ followed: car ?? player.followed, position: frame ?? player.position, playing });
  write(byId("notice"), complaint);
}

addEventListener("hashchange", goToAddress);
addEventListener("resize", () => player.set({}));
for (const [id, key] of Object.entries(buttons)) byId(id).onclick = keys[key];
for (const screen of [view, map]) screen.canvas.onclick = (event) => player.follow(screen.carNear(event.offsetX, event.offsetY));
view.canvas.onwheel = (event) => {
  event.preventDefault();
  player.zoom(ZOOM_STEP ** clamp(-event.deltaY / 200, -1, 1));
};
Object.assign(byId("scrub"), { min: firstTime, max: lastTime, oninput: (event) => player.seek(frameNear(event.target.value)) });
byId("filter").onchange = () => player.set({});
Object.assign(byId("show-results"), { hidden: !results, onclick: () => byId("results").showModal() });

write(byId("subtitle"), `${(circuit.length / 1000).toFixed(3)} km · ${entrants.length} car${entrants.length > 1 ? "s" : ""}`);
if (results) fillClassification();
goToAddress();
player.draw();
performance.mark("ready");
