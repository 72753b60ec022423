// A lane for each of the busiest threads, coloured by its state.
import { memoized } from './dom.js';
import { fitted } from './painter.js';
import { valueOf } from './profile.js';
import { TimeStrip } from './strip.js';
import { tallyOverTime, weighSeries } from './tally.js';
import { STATES, paintStacked } from './timeline.js';

const MAX_LANES = 8;
const LANE_HEIGHT = 16;
const LANE_BIN_WIDTH = 2;

// Those that wanted a CPU for longest, and then those that waited longest.
function busiestThreads(profile, isChosen) {
	const { keys, series, strings } = profile;
	const weights = weighSeries(profile);
	const threads = new Map();
	series.forEach((one, at) => {
		const tid = one.labels.get(keys.tid);
		if (!isChosen[at] || tid === undefined) return;
		const thread = threads.get(tid) ?? { tid, busy: 0, blocked: 0 };
		thread[one.state === 'blocked' ? 'blocked' : 'busy'] += weights[at];
		thread.name = `${strings[valueOf(profile, one, keys.comm)]} ${strings[tid]}`;
		threads.set(tid, thread);
	});
	return [...threads.values()].sort((a, b) => b.busy - a.busy || b.blocked - a.blocked).slice(0, MAX_LANES);
}

export class Lanes extends TimeStrip {
	#threadsOf = memoized(busiestThreads);
	#bins = memoized((profile, isChosen, threads, perBin) => {
		const laneBySeries = Int32Array.from(profile.series, ({ labels, state }, at) => {
			const thread = isChosen[at] ? threads.findIndex(({ tid }) => tid === labels.get(profile.keys.tid)) : -1;
			return thread < 0 ? -1 : thread * STATES.length + STATES.indexOf(state);
		});
		return tallyOverTime(profile, laneBySeries, threads.length * STATES.length, perBin);
	});

	// The chosen thread does not narrow them, so that another can be chosen here.
	get threads() {
		return this.#threadsOf(this.view.profile, this.view.isFiltered);
	}

	show(view) {
		super.show(view);
		if (!this.canvas.hidden) this.canvas.style.height = `${this.threads.length * LANE_HEIGHT}px`;
	}

	#threadAt({ offsetY }) {
		return this.threads[Math.floor(offsetY / LANE_HEIGHT)];
	}

	click(event) {
		if (this.#threadAt(event)) this.onThread([this.view.profile.keys.tid, this.#threadAt(event).tid]);
	}

	describe(event) {
		return this.#threadAt(event) && [this.#threadAt(event).name, 'Click to show only this thread'];
	}

	paint(context) {
		const { theme, threads, view: { profile, isFiltered, event, state } } = this;
		const width = this.canvas.clientWidth;
		const perBin = Math.ceil(this.length * LANE_BIN_WIDTH / width);
		const bins = this.#bins(profile, isFiltered, threads, perBin);
		// A full lane is a thread's whole time. A sample may stand for more than its bin.
		const full = event.isTime ? perBin * profile.timeline.width
			: Math.max(...bins.map((lane) => Math.max(...lane)));
		const colours = STATES.map((name) => theme[name]);
		threads.forEach((_, lane) => {
			const byState = bins.slice(lane * STATES.length, (lane + 1) * STATES.length);
			paintStacked(context, colours, byState, {
				across: width * perBin / this.length,
				floor: (lane + 1) * LANE_HEIGHT - 1,
				scale: (bin) => (LANE_HEIGHT - 2) / Math.max(full, byState[0][bin] + byState[1][bin] + byState[2][bin]),
			});
		});
		this.paintRanges(context, this.canvas.clientHeight);
		threads.forEach(({ name, tid }, lane) => {
			const isChosen = state.thread === `${profile.keys.tid}.${tid}`;
			context.font = `${isChosen ? 'bold ' : ''}10px system-ui, sans-serif`;
			context.fillStyle = theme.ink;
			context.fillText(fitted(name, width / 2), 4, (lane + 1) * LANE_HEIGHT - 4);
		});
	}
}
