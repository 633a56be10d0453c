// Time, the followed car and the controls. The address can name a moment: page.html#t=83.5&car=4

const DEPTHS = { usual: 75, least: 20, most: 1200 }; // m in view
const ZOOM_STEP = 1.4;
const SKIP = 5; // s
const LONGEST_FRAME = 0.25; // s that the race moves on after the tab was hidden

const [view, map] = [new Screen(byId("view")), new Screen(byId("map"))];

const player = {
  time: firstTime,
  followed: description.followed,
  playing: false,
  depth: DEPTHS.usual,
  overview: false,
  request: null,
  drawnAt: null,

  /** Change some of the above, and draw. */
  set(changes) {
    Object.assign(this, changes);
    this.request ??= requestAnimationFrame((now) => this.advance(now));
  },
  seek(time) {
    this.set({ time: clamp(time, firstTime, lastTime) });
  },
  follow(car) {
    if (entrants[car]) this.set({ followed: car });
  },
  followNeighbour(places) {
    const { order } = new Moment(this.time);
    this.follow(order[wrap(order.indexOf(this.followed) + places, order.length)]);
  },
  zoom(factor) {
    this.set({ depth: clamp(this.depth / factor, DEPTHS.least, DEPTHS.most), overview: false });
  },
  toggle() {
    this.set({ playing: !this.playing, time: this.time < lastTime ? this.time : firstTime });
    if (!this.playing) location.replace(`#t=${this.time.toFixed(3)}&car=${this.followed}`);
  },
  step(frames) {
    this.playing = false;
    this.seek(this.time + frames * (times[1] - times[0]));
  },
  advance(now) {
    if (this.playing && this.drawnAt !== null) {
      const seconds = Math.min((now - this.drawnAt) / 1000, LONGEST_FRAME);
      this.time = Math.min(this.time + seconds * byId("rate").value, lastTime);
      this.playing = this.time < lastTime;
    }
    [this.request, this.drawnAt] = [null, this.playing ? now : null];
    if (this.playing) this.set({});
    this.draw();
  },
  draw() {
    const moment = new Moment(this.time);
    map.canvas.hidden = this.overview;
    drawView(view, moment, this.followed, this.overview ? null : this.depth);
    if (!this.overview) drawMap(map, moment, this.followed);
    for (const panel of panels) panel(moment, this.followed);
    write(byId("clock"), `${clock(this.time, 1)} / ${clock(lastTime, 1)}`);
    write(byId("play"), this.playing ? "Pause" : "Play");
    byId("scrub").value = this.time;
    byId("overview").ariaPressed = this.overview;
  },
};

const panels = [standingsPanel, carPanel, rewardsPanel, lapsPanel, eventsPanel, marksPanel].map((panel) => panel(player));

const keys = {
  " ": () => player.toggle(),
  ArrowLeft: () => player.seek(player.time - SKIP),
  ArrowRight: () => player.seek(player.time + SKIP),
  ArrowUp: () => player.followNeighbour(-1),
  ArrowDown: () => player.followNeighbour(1),
  ",": () => player.step(-1),
  ".": () => player.step(1),
  "+": () => player.zoom(ZOOM_STEP),
  "-": () => player.zoom(1 / ZOOM_STEP),
  c: () => player.set({ overview: !player.overview }),
};

function goToAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  player.follow(Number.parseInt(address.get("car")));
  player.seek(Number(address.get("t")) || 0);
  player.playing = !address.has("t") && !matchMedia("(prefers-reduced-motion)").matches;
}

addEventListener("keydown", (event) => {
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.closest("select, dialog");
  if (keys[event.key] && !isTaken) {
    event.preventDefault();
    keys[event.key]();
  }
});
addEventListener("hashchange", goToAddress);
addEventListener("resize", () => player.set({}));
for (const [id, key] of Object.entries({ play: " ", "zoom-in": "+", "zoom-out": "-", overview: "c" })) byId(id).onclick = keys[key];
for (const screen of [view, map]) screen.canvas.onclick = (event) => player.follow(screen.carNear(event.offsetX, event.offsetY));
view.canvas.onwheel = (event) => {
  event.preventDefault();
  player.zoom(ZOOM_STEP ** clamp(-event.deltaY / 200, -1, 1));
};
Object.assign(byId("scrub"), { min: firstTime, max: lastTime, oninput: (event) => player.seek(Number(event.target.value)) });
byId("filter").onchange = () => player.set({});
Object.assign(byId("show-results"), { hidden: !description.results, onclick: () => byId("results").showModal() });

write(byId("subtitle"), `${(circuit.length / 1000).toFixed(3)} km · ${entrants.length} car${entrants.length > 1 ? "s" : ""}`);
fillClassification(description.results ?? []);
goToAddress();
player.draw();
byId("notice").hidden = true;
performance.mark("ready");
