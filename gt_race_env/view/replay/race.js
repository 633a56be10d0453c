// The race at any time: each car's channels, the order, the gaps and the rewards.

const times = column(description.times, 0);
const firstTime = times[0];
const lastTime = times.at(-1);
const numbers = [...entrants.keys()];
const channelIndex = new Map(description.channels.map((name, index) => [name, index]));
const channel = (car, name) => column(description.frames, car * channelIndex.size + channelIndex.get(name));
const happenings = description.events.filter((event) => event.time >= firstTime);
const lapsOf = (car) => description.events.filter((event) => event.kind === "lap" && event.car === car);

const furthest = numbers.map((car) => {
  let most = -Infinity;
  return channel(car, "progress").map((progress) => (most = Math.max(most, progress)));
});

class Moment {
  constructor(time) {
    this.time = time;
    [this.row, this.share] = locate(times, time);
    this.order = [...numbers].sort((one, other) => this.held(one, "place") - this.held(other, "place"));
  }

  /** A channel that changes in steps. */
  held(car, name) {
    return channel(car, name)[this.row + Math.floor(this.share)];
  }

  /** A channel that changes smoothly, unless the car was recovered. */
  smooth(car, name) {
    const change = (of) => channel(car, of)[this.row + 1] - channel(car, of)[this.row];
    const reach = this.held(car, "speed") * (times[this.row + 1] - times[this.row]) + look.longestGlide;
    if (Math.hypot(change("x"), change("y")) > reach) return this.held(car, name);
    const step = name === "yaw" ? wrap(change(name) + Math.PI, 2 * Math.PI) - Math.PI : change(name);
    return channel(car, name)[this.row] + this.share * step;
  }

  status(car) {
    return description.statuses[this.held(car, "status")];
  }

  /** How far `car` is behind `leader`: the time since the leader was here, or else laps or metres. */
  gap(car, leader) {
    const progress = this.smooth(car, "progress");
    const metres = this.smooth(leader, "progress") - progress;
    const seconds = (gap) => `+${Math.max(gap, 0).toFixed(gap < 99.995 ? 2 : 0)}`;
    if (this.status(car) === "finished") return seconds(this.held(car, "lap_start") - this.held(leader, "lap_start"));
    if (metres > circuit.length) return `+${Math.floor(metres / circuit.length)} L`;
    if (progress <= furthest[leader][0] + 1) return metres < 999.5 ? `${metres.toFixed(0)} m` : `${(metres / 1000).toFixed(1)} km`;
    return seconds(this.time - blend(times, locate(furthest[leader], progress)));
  }
}

function rewardSoFar(car, term, time) {
  const { names, totals } = description.rewards;
  return blend(column(totals, car * names.length + term), locate(times, time));
}

function cornerAt(progress) {
  const within = ({ start, end }) => wrap(progress - start, circuit.length) <= wrap(end - start, circuit.length);
  return circuit.corners.find(within)?.name ?? "";
}
