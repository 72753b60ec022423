// Each second as a column, with its start at the top. What recurs in step with the clock makes a line.
import { showRange } from './clock.js';
import { memoized } from './dom.js';
import { TimeStrip } from './strip.js';
import { tallyOverTime } from './tally.js';
import { showAmount } from './words.js';

// As in slices.c.
const CELL_NS = 20e6;
const CELLS_IN_SECOND = 1e9 / CELL_NS;

export const hasHeatMap = ({ width, length }) => width > 0 && width <= CELL_NS && width * length > 1e9;

export class HeatMap extends TimeStrip {
	// With wall time every cell is as full as the next, so it shows the time on a CPU.
	#cells = memoized((profile, isChosen, { timeKind }) => tallyOverTime(profile,
		Int32Array.from(profile.series, ({ state }, at) =>
			(isChosen[at] && (timeKind !== 'wall' || state === 'running') ? 0 : -1)),
		1, this.#slicesInCell)[0]);

	get #slicesInCell() {
		return CELL_NS / this.view.profile.timeline.width;
	}

	get #weights() {
		return this.#cells(this.view.profile, this.view.isChosen, this.view.event);
	}

	get #columnWidth() {
		return this.canvas.clientWidth * CELLS_IN_SECOND * this.#slicesInCell / this.length;
	}

	#cellAt({ offsetX, offsetY }) {
		const row = Math.floor(offsetY / this.canvas.clientHeight * CELLS_IN_SECOND);
		const column = Math.floor(Math.max(0, offsetX) / this.#columnWidth);
		const cell = column * CELLS_IN_SECOND + Math.max(0, Math.min(row, CELLS_IN_SECOND - 1));
		return Math.min(cell, this.#weights.length - 1);
	}

	#rangeOf(...cells) {
		return [Math.min(...cells), Math.max(...cells) + 1]
			.map((edge) => Math.min(edge * this.#slicesInCell, this.length));
	}

	grab(event) {
		const anchor = this.#cellAt(event);
		return (later) => this.#rangeOf(anchor, this.#cellAt(later));
	}

	describe(event) {
		const cell = this.#cellAt(event);
		const { event: shown, profile } = this.view;
		return [showAmount(this.#weights[cell], shown), showRange(profile.timeline, this.#rangeOf(cell))];
	}

	paint(context) {
		const { theme, view: { range, base } } = this;
		const weights = this.#weights;
		const most = weights.reduce((a, b) => Math.max(a, b));
		const [across, down] = [this.#columnWidth, this.canvas.clientHeight / CELLS_IN_SECOND];
		const slices = this.#slicesInCell;
		const isWithin = (ends, cell) => ends && (cell + 1) * slices > ends[0] && cell * slices < ends[1];
		const edgeOf = (column) => (across < 2 ? column * across : Math.round(column * across));
		weights.forEach((weight, cell) => {
			const column = Math.floor(cell / CELLS_IN_SECOND);
			const [left, right] = [edgeOf(column), edgeOf(column + 1)];
			const isChosen = isWithin(range, cell) || isWithin(base, cell);
			context.fillStyle = isWithin(range, cell) ? theme.accent : isChosen ? theme.faint : theme.heat;
			context.globalAlpha = weight >= 1 ? 0.1 + 0.6 * weight / most : isChosen ? 0.06 : 0;
			context.fillRect(left, cell % CELLS_IN_SECOND * down, right - left - (across > 8), down);
		});
		Object.assign(context, { globalAlpha: 1, font: '10px system-ui, sans-serif', fillStyle: theme.ink });
		for (const ms of [0, 250, 500, 750]) context.fillText(`+${ms} ms`, 3, ms * 1e6 / CELL_NS * down + 10);
	}
}
