// The weight over time, with its axis.
import { showTimeOfDay } from './clock.js';
import { memoized } from './dom.js';
import { GRIP, TimeStrip } from './strip.js';
import { tallyOverTime } from './tally.js';
import { showTime } from './words.js';

const BAR_WIDTH = 4;
const AXIS_HEIGHT = 15;
const TICK_SPACING = 120;
// A longer timeline has times of day on its axis.
const LONG_NS = 600e9;
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440].map((minutes) => minutes * 60e9);

export const STATES = ['running', 'runnable', 'blocked'];

// 1, 2 or 5 times a power of ten.
function roundStep(least) {
	const power = 10 ** Math.floor(Math.log10(least));
	return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

// Each tick is a time since the start, and its text.
function ticksOf(timeline, width) {
	const duration = timeline.length * timeline.width;
	const least = duration * TICK_SPACING / width;
	const isLong = duration > LONG_NS || timeline.width >= 1e9;
	const step = !isLong || least < 20e9 ? roundStep(least)
		: CLOCK_STEPS.find((candidate) => candidate >= least) ?? Math.ceil(least / 86400e9) * 86400e9;
	const first = isLong ? (step - Number(BigInt(timeline.wallOrigin) % BigInt(step))) % step : 0;
	return Array.from({ length: Math.ceil((duration - first) / step) }, (_, tick) => first + tick * step)
		.map((time) => [time, isLong ? showTimeOfDay(timeline, time / timeline.width).split('.')[0] : showTime(time)]);
}

// Draws the states' bins on top of each other, from the floor up. `scale` is in pixels for a weight.
export function paintStacked(context, colours, byState, { across, floor, scale }) {
	for (let bin = 0; bin < byState[0].length; bin++) {
		let top = floor;
		byState.forEach((weights, state) => {
			if (weights[bin] < 1) return;
			const height = Math.max(state ? 0 : 1, weights[bin] * scale(bin));
			context.fillStyle = colours[state];
			const [left, right] = [Math.round(bin * across), Math.round((bin + 1) * across)];
			context.fillRect(left, top -= height, right - left, height);
		});
	}
}

export class Timeline extends TimeStrip {
	#bins = memoized((profile, isChosen, perBin) => tallyOverTime(profile,
		Int32Array.from(profile.series, ({ state }, at) => (isChosen[at] ? STATES.indexOf(state) : -1)),
		STATES.length, perBin));

	#place(wantedFirst, wantedLength) {
		const length = Math.max(1, Math.min(Math.round(wantedLength), this.length));
		const first = Math.max(0, Math.min(Math.round(wantedFirst), this.length - length));
		return [first, first + length];
	}

	// True if the key was handled.
	press(key) {
		const [first, end] = this.view.range ?? [0, this.length];
		const [length, half] = [end - first, Math.ceil((end - first) / 2)];
		const narrow = [first + Math.floor(length / 4), half];
		const wanted = {
			'ArrowLeft': [first - half, length],
			'ArrowRight': [first + half, length],
			'+': narrow,
			'=': narrow,
			'-': [first - half, length * 2],
		}[key];
		if (wanted) this.onRange(this.#place(...wanted), false);
		return Boolean(wanted);
	}

	// A press near an end of the range moves that end, and one within it carries it.
	grab(event) {
		const [first, end] = this.view.range ?? [];
		const at = this.sliceAt(event);
		const isNear = (edge) => Math.abs(edge / this.length * this.canvas.clientWidth - event.offsetX) <= GRIP;
		const anchor = isNear(first) ? end : isNear(end) ? first : null;
		if (anchor !== null) return (later) => this.between(anchor, this.sliceAt(later));
		if (at > first && at < end) return (later) => this.#place(first + this.sliceAt(later) - at, end - first);
		return super.grab(event);
	}

	paint(context) {
		const { clientWidth: width, clientHeight: height } = this.canvas;
		const { theme, view: { profile, isChosen, event } } = this;
		const [floor, perBin] = [height - AXIS_HEIGHT, Math.ceil(this.length * BAR_WIDTH / width)];
		const byState = this.#bins(profile, isChosen, perBin);
		const most = Math.max(...byState[0].map((weight, bin) => weight + byState[1][bin] + byState[2][bin]));
		const colours = event.timeKind === 'cpu' ? [theme.user] : STATES.map((state) => theme[state]);
		const across = width * perBin / this.length;
		paintStacked(context, colours, byState, { across, floor, scale: () => (floor - 4) / most });
		this.paintRanges(context, floor);
		Object.assign(context, { font: '10px system-ui, sans-serif', fillStyle: theme.faint });
		for (const [time, text] of ticksOf(profile.timeline, width)) {
			const x = Math.round(time / profile.timeline.width / this.length * width);
			context.fillRect(x, floor, 1, 5);
			context.fillText(text, x + 4, height - 4);
		}
	}
}
