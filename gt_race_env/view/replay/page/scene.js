// Drawing the view from above and the map.

const PIECE_LENGTH = 64; // m of the lap whose polygons of one colour are filled together
const SEEN_BEHIND = 0.33; // share of the view's height
const LEAST_CAR_PIXELS = 22; // a shorter car is drawn as a dot
const PICK_PIXELS = 30;

const centre = [column(circuit.centre, 0), column(circuit.centre, 1)];

function addPolygon(path, points) {
  points.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  path.closePath();
  return path;
}

const polygon = (points) => addPolygon(new Path2D(), points);
const pointsOf = (xs, ys) => Array.from(xs, (x, index) => [x, ys[index]]);

/** Of several outlines, each a list of x and a list of y. */
function boundsOf(outlines) {
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => {
    let [low, high] = [Infinity, -Infinity];
    for (const outline of outlines) {
      for (const value of outline[axis]) {
        low = Math.min(low, value);
        high = Math.max(high, value);
      }
    }
    return [low, high];
  });
  return { x: (left + right) / 2, y: (bottom + top) / 2, width: right - left, height: top - bottom };
}

function piecesOf(layer) {
  const [xs, ys, along] = [column(layer.points, 0), column(layer.points, 1), column(layer.s, 0)];
  const corners = xs.length / along.length;
  const groups = [];
  along.forEach((s, shape) => {
    const outline = [xs, ys].map((axis) => axis.subarray(shape * corners, (shape + 1) * corners));
    (groups[Math.floor(s / PIECE_LENGTH)] ??= []).push(outline);
  });
  return groups.flatMap((outlines, index) => {
    const { x, y, width, height } = boundsOf(outlines);
    return { colour: layer.colour, s: index * PIECE_LENGTH, outlines, x, y, radius: Math.hypot(width, height) / 2 };
  });
}

/** Built when the piece first comes into view, so that the page opens quickly. */
const pathOf = (piece) =>
  (piece.path ??= piece.outlines.map((outline) => pointsOf(...outline)).reduce(addPolygon, new Path2D()));

const pieces = circuit.layers.flatMap(piecesOf);
const centrePoints = pointsOf(...centre);
const centrePath = polygon(centrePoints);
const extent = boundsOf([centre]);
const silhouette = polygon(look.silhouette);
const [carParts, brakeGlow] = [look.parts, look.brakeGlow].map((parts) =>
  parts.map(([colour, points]) => [colour, polygon(points)]),
);

function centreAt(s) {
  const place = wrap(s, circuit.length) / circuit.centreSpacing;
  const row = Math.floor(place);
  const rowEnd = Math.min(row + 1, circuit.length / circuit.centreSpacing); // the last stretch may be short
  return centre.map((axis) => {
    const [from, to] = [axis[row % axis.length], axis[(row + 1) % axis.length]];
    return from + (to - from) * ((place - row) / (rowEnd - row));
  });
}

/** A canvas, with a camera that maps the ground to its CSS pixels. */
class Screen {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.cars = [];
  }

  clear() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const [width, height] = [this.width, this.height].map((size) => Math.round(size * devicePixelRatio));
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    this.pen.reset();
    this.cars = [];
  }

  /** Put the ground's (x, y) at `share` of the height from the bottom, with `heading` pointing up. */
  aim(x, y, heading, zoom, share) {
    this.zoom = zoom;
    this.camera = new DOMMatrix()
      .translate(this.width / 2, this.height * (1 - share))
      .scale(zoom, -zoom)
      .rotate(90 - (heading * 180) / Math.PI)
      .translate(-x, -y);
    const { a, b, c, d, e, f } = this.camera;
    this.pixelOf = (east, north) => [a * east + c * north + e, b * east + d * north + f];
  }

  aimAtCircuit(margin) {
    const zoom = Math.min((this.width - margin) / extent.width, (this.height - margin) / extent.height);
    this.aim(extent.x, extent.y, Math.PI / 2, zoom, 0.5);
  }

  follow(moment, car, depth) {
    const [behind, ahead] = look.cameraChord.map((metres) => centreAt(moment.gliding(car, "progress") + metres));
    const heading = Math.atan2(ahead[1] - behind[1], ahead[0] - behind[0]);
    this.aim(moment.gliding(car, "x"), moment.gliding(car, "y"), heading, this.height / depth, SEEN_BEHIND);
  }

  sees(x, y, radius) {
    const [across, down] = this.pixelOf(x, y);
    const margin = radius * this.zoom;
    return across > -margin && across < this.width + margin && down > -margin && down < this.height + margin;
  }

  use(matrix = new DOMMatrix()) {
    this.pen.setTransform(new DOMMatrix().scale(devicePixelRatio).multiply(matrix));
  }

  fill(path, colour) {
    this.pen.fillStyle = colour;
    this.pen.fill(path);
  }

  dot([x, y], radius, colour) {
    const path = new Path2D();
    path.arc(x, y, radius, 0, 2 * Math.PI);
    this.fill(path, colour);
  }

  label(text, [x, y], size, colour) {
    Object.assign(this.pen, { font: `700 ${size}px system-ui, sans-serif`, textAlign: "center", fillStyle: colour });
    this.pen.fillText(text, x, y + 0.36 * size);
  }

  /** Where a car is on the screen, remembered for `carNear`. */
  place(moment, car) {
    const pixel = this.pixelOf(moment.gliding(car, "x"), moment.gliding(car, "y"));
    this.cars.push([car, pixel]);
    return pixel;
  }

  carNear(x, y) {
    const distances = this.cars.map(([car, pixel]) => [Math.hypot(pixel[0] - x, pixel[1] - y), car]);
    return distances.filter(([distance]) => distance < PICK_PIXELS).sort(([one], [other]) => one - other)[0]?.[1];
  }
}

/** From the back of the field to the front, with the followed car on top. A retired car stays where it stopped. */
const carsOnTrack = (moment, followed) =>
  [...moment.order.filter((car) => car !== followed && moment.status(car) !== "finished").reverse(), followed];

/** A car that others can drive through is faint. */
function opacityOf(moment, car) {
  const isWreck = moment.status(car) === "retired" && !moment.value(car, "car_contact");
  return isWreck || moment.value(car, "ghost") ? look.ghostOpacity : 1;
}

function drawDot(screen, moment, car, radius, isFollowed) {
  const pixel = screen.place(moment, car);
  screen.use();
  screen.pen.globalAlpha = isFollowed ? 1 : opacityOf(moment, car);
  screen.dot(pixel, radius + (isFollowed ? 2.5 : 0.8), isFollowed ? "#fff" : "#101216");
  screen.dot(pixel, radius, look.liveries[car]);
  screen.pen.globalAlpha = 1;
  return pixel;
}

function drawCar(screen, moment, car, isFollowed) {
  const { length, width } = entrants[car];
  if (length * screen.zoom < LEAST_CAR_PIXELS) {
    screen.label(car, drawDot(screen, moment, car, 8, isFollowed), 10, look.inks[car]);
    return;
  }
  const pose = (lift) =>
    screen.camera
      .translate(moment.gliding(car, "x") + lift * look.sunlight[0], moment.gliding(car, "y") + lift * look.sunlight[1])
      .rotate((moment.gliding(car, "yaw") * 180) / Math.PI)
      .scale(length, width);
  screen.use(pose(0.4).scale(1.06));
  screen.fill(silhouette, look.shadow);
  screen.use(pose(0));
  screen.pen.globalAlpha = opacityOf(moment, car);
  const parts = moment.value(car, "brake") > look.braking ? [...carParts, ...brakeGlow] : carParts;
  for (const [colour, path] of parts) screen.fill(path, colour ?? look.liveries[car]);
  screen.pen.globalAlpha = 1;
  const roof = pose(0).transformPoint({ x: look.numberAt, y: 0 });
  const [x, y] = screen.place(moment, car);
  screen.use();
  screen.label(car, [roof.x, roof.y], Math.max(1.15 * screen.zoom, 8), look.inks[car]);
  if (isFollowed && entrants.length > 1) {
    screen.use(new DOMMatrix().translate(x, y).scale(screen.zoom).translate(0, length / 2 + 1.1));
    screen.fill(polygon([[0, 0], [0.55, 1], [-0.55, 1]]), "#ffffffd0");
  }
}

/** `depth` is the metres in view from bottom to top, or null for the whole circuit. */
function drawView(screen, moment, followed, depth) {
  screen.clear();
  screen.pen.fillStyle = look.meadow;
  screen.pen.fillRect(0, 0, screen.canvas.width, screen.canvas.height);
  if (depth) screen.follow(moment, followed, depth);
  else screen.aimAtCircuit(120);
  const here = moment.gliding(followed, "progress");
  const onStretch = (s) => !depth || wrap(s - here + look.ownStretch, circuit.length) < 2 * look.ownStretch;
  const seen = pieces.filter(({ x, y, radius }) => screen.sees(x, y, radius));
  for (const onTop of [false, true]) { // where the circuit crosses itself, the followed car's level covers the other
    screen.use(screen.camera);
    for (const piece of seen.filter(({ s }) => onStretch(s) === onTop)) screen.fill(pathOf(piece), piece.colour);
    for (const car of carsOnTrack(moment, followed)) {
      const s = Math.floor(wrap(moment.gliding(car, "progress"), circuit.length) / PIECE_LENGTH) * PIECE_LENGTH;
      if (onStretch(s) === onTop) drawCar(screen, moment, car, car === followed);
    }
  }
}

function drawMap(screen, moment, followed) {
  screen.clear();
  screen.aimAtCircuit(30);
  screen.use(screen.camera);
  Object.assign(screen.pen, { strokeStyle: "#9aa6b4", lineWidth: 3 / screen.zoom, lineJoin: "round" });
  screen.pen.stroke(centrePath);
  const [[x, y], [nextX, nextY]] = centrePoints;
  screen.use(screen.camera.translate(x, y).rotateFromVector(nextX - x, nextY - y).scale(1 / screen.zoom));
  screen.fill(polygon([[-1, -6], [1, -6], [1, 6], [-1, 6]]), "#fff");
  for (const car of carsOnTrack(moment, followed)) drawDot(screen, moment, car, 3.5, car === followed);
}
