// The race at any frame: each car's channels, the order, the gaps and the rewards.

const { firstTime, step, results, events } = description;
const lastFrame = description.frames.rows - 1;
const timeOf = (frame) => firstTime + frame * step;
const lastTime = timeOf(lastFrame);
const frameNear = (time) => clamp(Math.round((time - firstTime) / step), 0, lastFrame);

const numbers = [...entrants.keys()];
const channelIndex = new Map(description.channels.map((name, index) => [name, index]));
const channel = (car, name) => column(description.frames, car * channelIndex.size + channelIndex.get(name));
const carOf = (result) => entrants.findIndex(({ name }) => name === result.name);
const totalTime = (result) => result.race_time + result.penalty;

const furthest = numbers.map((car) => {
  let most = -Infinity;
  return channel(car, "progress").map((progress) => (most = Math.max(most, progress)));
});

/** A recorded frame. While the race plays, `position` may lie part of the way to the next one. */
class Moment {
  constructor(position) {
    this.frame = Math.floor(position);
    this.share = position - this.frame;
    this.time = timeOf(this.frame);
    this.showsResult = results !== null && this.frame === lastFrame;
    const standing = (car) => this.value(car, "place") + (this.status(car) === "retired" ? entrants.length : 0);
    this.order = this.showsResult ? results.map(carOf) : [...numbers].sort((one, other) => standing(one) - standing(other));
  }

  /** What the frame holds. Every figure on the page is one of these. */
  value(car, name) {
    return channel(car, name)[this.frame];
  }

  /** A part of the car's pose, for drawing. It glides towards the next frame, unless the car was recovered. */
  gliding(car, name) {
    const change = (of) => channel(car, of)[this.frame + 1] - this.value(car, of);
    const reach = this.value(car, "speed") * step + look.longestGlide;
    if (!this.share || Math.hypot(change("x"), change("y")) > reach) return this.value(car, name);
    const stride = name === "yaw" ? wrap(change(name) + Math.PI, 2 * Math.PI) - Math.PI : change(name);
    return this.value(car, name) + this.share * stride;
  }

  status(car) {
    return description.statuses[this.value(car, "status")];
  }

  /** How far `car` is behind `leader`: the time since the leader was here, or else laps or metres. */
  gap(car, leader) {
    const progress = this.value(car, "progress");
    const metres = this.value(leader, "progress") - progress;
    const seconds = (gap) => `+${Math.max(gap, 0).toFixed(gap < 99.995 ? 2 : 0)}`;
    if (this.status(car) === "finished") {
      const finish = (of) => (this.showsResult ? totalTime(results[this.order.indexOf(of)]) : this.value(of, "lap_start"));
      return seconds(finish(car) - finish(leader));
    }
    if (this.showsResult) return ""; // it ranks running cars by distance less their penalties, which is no time
    if (metres > circuit.length) return `+${Math.floor(metres / circuit.length)} L`;
    if (progress <= furthest[leader][0] + 1) return metres < 999.5 ? `${metres.toFixed(0)} m` : `${(metres / 1000).toFixed(1)} km`;
    return seconds(this.time - timeOf(positionAmong(furthest[leader], progress)));
  }
}

/** By driven car and term: what each frame's step paid, and the running total. */
const rewards = Array.from({ length: description.rewards.cars }, (_, car) =>
  description.rewards.names.map((_, term, names) => {
    const paid = floatColumn(description.rewards.paid, car * names.length + term);
    let total = 0;
    return { paid, totals: Float64Array.from(paid, (value) => (total += value)) };
  }),
);

function cornerAt(progress) {
  const within = ({ start, end }) => wrap(progress - start, circuit.length) <= wrap(end - start, circuit.length);
  return circuit.corners.find(within)?.name ?? "";
}
