// Drawing the wheel. The needle stays at the top, and zooming is a lens under it:
// near regions spread and split, while the far side closes up and the circle stays whole.

const TAU = 2 * Math.PI;
const RADIUS = {
  rim: [0.905, 0.975],
  outer: [0.86, 0.872],
  region: [0.705, 0.853],
  inner: [0.682, 0.698],
};
const COVERS = { radius: 0.585, side: 0.125, angle: 0.235 };
const RIM_STEPS = 240;
const ROOM_TO_SPLIT = 0.42; // radians for each part
const ALWAYS_SPLIT = 2; // no zoom gives a region that starts at the needle more than half the circle

export class Dial {
  position = 0;
  zoom = 1;

  constructor(canvas, circle) {
    Object.assign(this, { canvas, circle, pen: canvas.getContext("2d") });
    this.measure();
  }

  // Returns the angle clockwise from the needle. It is continuous over any number of laps.
  angle(position) {
    const laps = (position - this.position - 0.5) / this.circle.size;
    const whole = Math.round(laps);
    return 2 * Math.atan(this.zoom * Math.tan(Math.PI * (laps - whole))) + TAU * whole;
  }

  positionAt(angle) {
    return (
      this.position +
      0.5 +
      (this.circle.size * Math.atan(Math.tan(angle / 2) / this.zoom)) / Math.PI
    );
  }

  // The hue follows the position. Inner regions alternate in shade, or they would look alike.
  colour({ start, size, level, index }) {
    const shade = level ? (index % 3) - 1 : 0;
    const hue = 25 + (360 * (start + size / 2)) / this.circle.size;
    return `oklch(${0.77 - 0.05 * shade} 0.125 ${hue + 10 * shade})`;
  }

  // The regions that have room for their names.
  shown(regions = this.circle.regions) {
    return regions.flatMap((region) => {
      const width = this.#width(region);
      const children = width > 0.1 ? this.circle.children(region) : [];
      const needed = Math.min(ROOM_TO_SPLIT * children.length, ALWAYS_SPLIT);
      const split = this.zoom > 1.1 && children.length && width > needed;
      return split ? this.shown(children) : [region];
    });
  }

  // Separate from drawing, since reading sizes and styles makes the browser lay out the page.
  measure() {
    const { canvas } = this;
    const { color, borderTopColor, fontFamily } = getComputedStyle(canvas);
    this.style = { color, ground: borderTopColor, fontFamily };
    this.unit = canvas.clientWidth / 2;
    canvas.width = canvas.height = Math.round(canvas.clientWidth * devicePixelRatio);
    this.pen.setTransform(
      devicePixelRatio,
      0,
      0,
      devicePixelRatio,
      canvas.width / 2,
      canvas.height / 2,
    );
  }

  draw() {
    this.pen.clearRect(-this.unit, -this.unit, 2 * this.unit, 2 * this.unit);
    this.#arc(this.circle.root, RADIUS.rim, "#8882");
    this.#rim();
    for (const region of this.circle.regions) this.#arc(region, RADIUS.outer, this.colour(region));
    for (const region of this.shown()) {
      this.#arc(region, RADIUS.region, this.colour(region));
      for (const child of region.children ?? [region])
        this.#arc(child, RADIUS.inner, this.colour(child));
      this.#label(region);
    }
    this.#covers(0, this.circle.size);
    this.#needle();
  }

  #width(region) {
    return this.angle(region.start + region.size) - this.angle(region.start);
  }

  #arc(region, [inner, outer], colour) {
    const { pen, unit } = this;
    const [from, width] = [this.angle(region.start) - TAU / 4, this.#width(region)];
    const gap = Math.min(1.2 / unit, width / 5);
    pen.beginPath();
    pen.arc(0, 0, (unit * (inner + outer)) / 2, from + gap, from + width - gap);
    pen.lineWidth = unit * (outer - inner);
    pen.strokeStyle = colour;
    pen.stroke();
  }

  // Stacked bands: each genre's share of the tracks around each place.
  #rim() {
    const { pen, unit, circle } = this;
    const angles = Array.from({ length: RIM_STEPS + 1 }, (_, step) => (TAU * step) / RIM_STEPS);
    const turns = angles.map((angle) => circle.wrap(this.positionAt(angle)) / circle.size);
    const [inner, outer] = RADIUS.rim;
    let below = angles.map(() => inner);
    for (const { colour, shares } of circle.genres) {
      const above = below.map(
        (radius, step) => radius + (outer - inner) * interpolate(shares, turns[step]),
      );
      pen.beginPath();
      for (const edge of [below, above]) {
        angles.forEach((angle, step) => {
          pen[step ? "lineTo" : "moveTo"](
            unit * edge[step] * Math.sin(angle),
            -unit * edge[step] * Math.cos(angle),
          );
        });
      }
      pen.fillStyle = `${colour}cc`;
      pen.fill("evenodd");
      below = above;
    }
  }

  #label(region) {
    const { pen, unit } = this;
    const [from, width] = [this.angle(region.start), this.#width(region)];
    const size = Math.max(9.5, unit * 0.039);
    const radius = (unit * (RADIUS.region[0] + RADIUS.region[1])) / 2;
    const room = Math.min(width, 2) * radius - size;
    if (room < 2 * size) return;
    const middle = from + width / 2;
    const up = Math.cos(middle) > -0.2 ? 1 : -1;
    const [first, ...rest] = region.name.split(" · ");
    const lines = rest.length ? [first, rest.join(" · ")] : [first];
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    lines.forEach((line, index) => {
      pen.font = `${index ? 450 : 650} ${size * (index ? 0.88 : 1)}px ${this.style.fontFamily}`;
      pen.fillStyle = index ? "#17161bcc" : "#17161b";
      this.#curved(
        line,
        room,
        middle,
        radius - up * size * 1.15 * (index - (lines.length - 1) / 2),
        up,
      );
    });
  }

  // Draws text along the ring letter by letter, unless its script joins letters or runs leftward.
  #curved(text, room, middle, radius, up) {
    const { pen } = this;
    const letters = [...text].slice(0, 40);
    while (letters.length > 1 && pen.measureText(letters.join("")).width > room)
      letters.splice(-2, 2, "…");
    const pieces = /[\u0590-\u0dff]/.test(text) ? [letters.join("")] : letters;
    const widths = pieces.map((piece) => pen.measureText(piece).width);
    let along = -widths.reduce((sum, width) => sum + width, 0) / 2;
    pieces.forEach((piece, index) => {
      pen.save();
      pen.rotate(middle + (up * (along + widths[index] / 2)) / radius + (up < 0 ? Math.PI : 0));
      pen.fillText(piece, 0, -up * radius);
      pen.restore();
      along += widths[index];
    });
  }

  // The circle is halved until each stretch has room for one cover, so covers keep their places.
  #covers(start, stop) {
    const { pen, unit } = this;
    const width = this.angle(stop) - this.angle(start);
    const middle = (start + stop) >> 1;
    if (stop - start > 1 && width > 1.6 * COVERS.angle) {
      this.#covers(start, middle);
      this.#covers(middle, stop);
      return;
    }
    const side = unit * Math.min(COVERS.side, width * (COVERS.radius - COVERS.side / 2) * 0.94);
    if (side < 8) return;
    const image = this.circle.cover(middle);
    pen.save();
    pen.rotate(this.angle(start) + width / 2);
    pen.translate(-side / 2, -unit * (COVERS.radius + COVERS.side / 2));
    pen.beginPath();
    pen.roundRect(0, 0, side, side, side / 8);
    pen.fillStyle = "#8883";
    if (image) {
      pen.clip();
      pen.drawImage(image, 0, 0, side, side);
    } else pen.fill();
    pen.restore();
  }

  #needle() {
    const { pen, unit } = this;
    pen.beginPath();
    pen.moveTo(0, -unit * 0.845);
    for (const side of [-1, 1]) pen.lineTo(side * Math.max(7, unit * 0.03), -unit * 0.99);
    pen.closePath();
    pen.fillStyle = this.style.color;
    pen.strokeStyle = this.style.ground;
    pen.lineJoin = "round";
    pen.lineWidth = 5;
    pen.stroke();
    pen.fill();
  }
}

// Interpolates a circular list at a fraction of a turn.
function interpolate(values, turn) {
  const place = turn * values.length + values.length - 0.5;
  const [before, after] = [0, 1].map((step) => values[(Math.floor(place) + step) % values.length]);
  return before + (after - before) * (place % 1);
}
