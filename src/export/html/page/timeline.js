// The weight over time, in which a range is chosen.
import { byId, freshContext, oncePerFrame } from './dom.js';
import { tallyOverTime } from './tally.js';
import { showTime } from './words.js';

const BAR_WIDTH = 4;
const AXIS_HEIGHT = 15;
const TICK_SPACING = 110;
// A shorter drag is a click, and a press this near an edge of the range grabs the edge.
const GRIP = 4;

// 1, 2 or 5 times a power of ten.
function roundStep(least) {
	const power = 10 ** Math.floor(Math.log10(least));
	return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

export class Timeline {
	#canvas = byId('timeline');
	#bins = null;
	#drag = null;
	repaint = oncePerFrame(() => this.#paint());

	constructor(profile, theme, choice, onRange) {
		Object.assign(this, { profile, theme, choice, onRange });
		byId('time').hidden = !profile.duration;
		byId('all-time').addEventListener('click', () => this.choose(null));
		this.#canvas.addEventListener('pointerdown', (event) => this.#grab(event));
		this.#canvas.addEventListener('pointermove', (event) => this.#move(event));
		this.#canvas.addEventListener('lostpointercapture', () => this.#release());
		new ResizeObserver(() => this.recount()).observe(this.#canvas);
	}

	// Call this when the event or the thread has changed.
	recount() {
		this.#bins = null;
		this.repaint();
	}

	choose(range) {
		this.choice.range = range && range.end - range.start < this.profile.duration ? range : null;
		this.onRange();
		this.repaint();
	}

	// True if the key was handled.
	press(key) {
		const { start, end } = this.choice.range ?? { start: 0, end: this.profile.duration };
		const length = end - start;
		const narrow = [start + length / 4, length / 2];
		const wanted = {
			'ArrowLeft': [start - length / 2, length],
			'ArrowRight': [start + length / 2, length],
			'+': narrow,
			'=': narrow,
			'-': [start - length / 2, length * 2],
		}[key];
		if (wanted) this.#place(...wanted);
		return Boolean(wanted);
	}

	#place(wantedStart, length) {
		const start = Math.max(0, Math.min(wantedStart, this.profile.duration - length));
		this.choose({ start, end: start + length });
	}

	#timeAt(x) {
		return Math.max(0, Math.min(1, x / this.#canvas.clientWidth)) * this.profile.duration;
	}

	#grab({ offsetX, pointerId }) {
		const { range } = this.choice;
		const time = this.#timeAt(offsetX);
		const isNear = (edge) => range && Math.abs(range[edge] - time) <= this.#timeAt(GRIP);
		this.#drag = { x: offsetX, anchor: time };
		if (isNear('start')) this.#drag.anchor = range.end;
		else if (isNear('end')) this.#drag.anchor = range.start;
		else if (range && time > range.start && time < range.end) this.#drag.carried = range;
		this.#canvas.setPointerCapture(pointerId);
	}

	#move({ offsetX }) {
		const drag = this.#drag;
		if (!drag || (!drag.hasMoved && Math.abs(offsetX - drag.x) < GRIP)) return;
		const { anchor, carried } = drag;
		const time = this.#timeAt(offsetX);
		drag.hasMoved = true;
		if (carried) this.#place(carried.start + time - anchor, carried.end - carried.start);
		else this.choose({ start: Math.min(anchor, time), end: Math.max(anchor, time) });
	}

	#release() {
		if (!this.#drag.hasMoved) this.choose(null);
		this.#drag = null;
		this.onRange();
	}

	get isDragged() {
		return this.#drag !== null;
	}

	#paintAxis(context, width, height) {
		const { duration } = this.profile;
		const step = roundStep(duration * TICK_SPACING / width);
		context.font = '10px system-ui, sans-serif';
		context.fillStyle = this.theme.faint;
		for (let tick = 0; tick * step < duration; tick++) {
			const x = Math.round(tick * step / duration * width);
			context.fillRect(x, height - AXIS_HEIGHT, 1, 5);
			context.fillText(showTime(tick * step), x + 4, height - 4);
		}
	}

	#paint() {
		const { clientWidth: width, clientHeight: height } = this.#canvas;
		if (!width) return;
		const { profile, theme, choice: { range } } = this;
		const context = freshContext(this.#canvas);
		const bins = this.#bins ??= tallyOverTime(profile, this.choice, Math.ceil(width / BAR_WIDTH));
		const floor = height - AXIS_HEIGHT;
		const [across, up] = [width / bins.length, (floor - 4) / (Math.max(...bins) || 1)];
		context.fillStyle = theme.user;
		bins.forEach((weight, bin) => {
			if (weight) context.fillRect(bin * across, floor, across, -Math.max(1, weight * up));
		});
		if (range) {
			const [left, right] = [range.start, range.end].map((time) => time / profile.duration * width);
			context.fillStyle = theme.paper;
			context.globalAlpha = 0.7;
			context.fillRect(0, 0, left, floor);
			context.fillRect(right, 0, width - right, floor);
			context.globalAlpha = 1;
			context.fillStyle = theme.accent;
			context.fillRect(left - 1, 0, 2, floor);
			context.fillRect(right - 1, 0, 2, floor);
		}
		this.#paintAxis(context, width, height);
		byId('range').value = range ? `${showTime(range.start)} to ${showTime(range.end)}` : 'Drag to choose a range';
		byId('all-time').hidden = !range;
	}
}
