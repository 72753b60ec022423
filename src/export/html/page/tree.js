// The boxes of a flame graph. A box gets its children only when they are asked for, so the cost of
// a view follows what can be seen in it.
import { ALL, valueOf } from './profile.js';
import { runningSums } from './tally.js';

class Box {
	#children = null;

	// `runs` are the box's rows: for each run of the tree's places, a stack, a first place and an end.
	constructor(tree, parent, fn, runs, weight = tree.sum(0, runs)) {
		this.tree = tree;
		this.parent = parent;
		this.depth = parent ? parent.depth + 1 : 0;
		this.fn = fn;
		this.runs = runs;
		this.weight = weight;
		this.start = 0;
	}

	// One number for each measure.
	get amounts() {
		return this.tree.tally.measures.map((_, measure) => this.tree.sum(measure, this.runs));
	}

	// In the order of their names, so that boxes keep their places as the range changes.
	get children() {
		if (this.#children) return this.#children;
		const { rank, groups } = this.tree;
		const boxes = [];
		for (const [fn, runs, weight] of !this.parent && groups ? groups : this.tree.expand(this)) {
			const box = new Box(this.tree, this, fn, runs, weight);
			if (box.weight > 0) boxes.push(box);
		}
		let start = this.start;
		for (const child of boxes.sort((a, b) => rank[a.fn] - rank[b.fn])) {
			child.start = start;
			start += child.weight;
		}
		return this.#children = boxes;
	}

	// The functions from the root down, which find this box again in another tally.
	get route() {
		const functions = [];
		for (let box = this; box.parent; box = box.parent) functions.push(box.fn);
		return functions.reverse();
	}

	// The box at the end of the route, or the last one on the way that exists.
	follow(route) {
		let box = this;
		for (const fn of route) {
			const child = box.children.find((candidate) => candidate.fn === fn);
			if (!child) break;
			box = child;
		}
		return box;
	}

	childAt(position) {
		return this.children.find((child) => position >= child.start && position < child.start + child.weight);
	}

	// The first of its rows that passes the test, or -1.
	findRow(test) {
		const { runs, tree: { places } } = this;
		for (let run = 0; run < runs.length; run += 3) {
			for (let place = runs[run + 1]; place < runs[run + 2]; place++) {
				if (test(places[place])) return places[place];
			}
		}
		return -1;
	}
}

function rankByName(functions) {
	const rank = new Int32Array(functions.length);
	[...functions.keys()]
		.sort((a, b) => (functions[a].name > functions[b].name) - (functions[a].name < functions[b].name))
		.forEach((fn, place) => { rank[fn] = place; });
	return rank;
}

function listRows(own, other, stackByRow) {
	const rows = new Int32Array(own.length);
	let count = 0;
	for (let row = 0; row < rows.length; row++) {
		rows[count] = row;
		count += (own[row] + other[row] > 0) & (stackByRow === null || stackByRow[row] !== 0);
	}
	return rows.subarray(0, count);
}

// `places` lists the rows that have a weight. With a function as `around`, they are those that have it
// in their stacks, and the root is that function. With a key as `groupedBy`, the root's children are
// its values.
class Tree {
	constructor(profile, frames, tally, { around = ALL, groupedBy }) {
		Object.assign(this, { profile, frames, tally, around, weights: tally.measures[0] });
		this.rank = profile.rank ??= rankByName(profile.functions);
		this.outermost = around ? frames.findFunction(around) : null;
		this.places = listRows(this.weights, tally.measures[tally.isComparison ? 1 : 0], this.outermost);
		// Of the first real frame.
		this.firstDepth = around ? 0 : groupedBy === undefined ? 1 : 2;
		if (this.firstDepth < 2) return;
		const bySeries = Int32Array.from(profile.series, (series) =>
			profile.firstValue + valueOf(profile, series, groupedBy));
		this.groups = this.partition(0, this.places.length, profile.rows.series.map((series) => bySeries[series]));
	}

	// Sorts a run of places by function, and otherwise keeps their order. A row's function is in `byRow`,
	// which may have several columns. Returns each function with its run and its weight.
	partition(first, end, byRow, columns = 1, column = 0) {
		const { places, weights, profile } = this;
		const { next, sums, rows } = profile.scratch ??= {
			next: new Int32Array(profile.functions.length),
			sums: new Float64Array(profile.functions.length),
			rows: new Int32Array(profile.rows.count),
		};
		const functions = [];
		for (let place = first; place < end; place++) {
			const row = rows[place] = places[place];
			const fn = byRow[row * columns + column];
			if (next[fn]++ === 0) functions.push(fn);
			sums[fn] += weights[row];
		}
		let taken = first;
		const parts = functions.map((fn) => {
			const run = [0, taken, taken += next[fn]];
			next[fn] = run[1];
			return [fn, run, sums[fn]];
		});
		for (let place = first; place < end; place++) {
			places[next[byRow[rows[place] * columns + column]]++] = rows[place];
		}
		for (const fn of functions) next[fn] = sums[fn] = 0;
		return parts;
	}
}

// Callers above their callees. The rows of a stack are consecutive, so a box is a few runs.
export class CallTree extends Tree {
	#sums = [];

	constructor(profile, frames, tally, options) {
		super(profile, frames, tally, options);
		const runs = this.around ? [] : [0, 0, this.places.length];
		for (let place = 0; this.around && place < this.places.length; place++) {
			const stack = this.outermost[this.places[place]];
			if (runs[runs.length - 3] === stack) runs[runs.length - 1]++;
			else runs.push(stack, place, place + 1);
		}
		this.root = new Box(this, null, this.around, runs);
	}

	sum(measure, runs) {
		const sums = this.#sums[measure] ??= runningSums(this.tally.measures[measure], this.places);
		let sum = 0;
		for (let run = 0; run < runs.length; run += 3) sum += sums[runs[run + 2]] - sums[runs[run + 1]];
		return sum;
	}

	// The first place in the run whose stack is not below the given one.
	#placeAfter(stack, first, end) {
		const { rows, stacks } = this.profile;
		let [low, high] = [first, end];
		while (low < high) {
			const middle = (low + high) >>> 1;
			if (rows.stack[this.places[middle]] < stacks.end[stack]) low = middle + 1;
			else high = middle;
		}
		return low;
	}

	expand({ fn: caller, runs }) {
		const { profile: { rows, stacks: { parent, site } }, frames: { bySite, isClosed, isRun } } = this;
		const callees = new Map();
		const skipped = isRun[caller] ? caller : ALL;
		for (let run = 0; run < runs.length && !isClosed[caller]; run += 3) {
			// Of the frames up to this one, none that a later row shares is drawn.
			let cleared = runs[run];
			for (let place = runs[run + 1]; place < runs[run + 2];) {
				let callee = 0;
				for (let stack = rows.stack[this.places[place]]; stack > cleared; stack = parent[stack]) {
					if (bySite[site[stack]] !== ALL && bySite[site[stack]] !== skipped) callee = stack;
				}
				if (!callee) {
					cleared = rows.stack[this.places[place++]];
					continue;
				}
				const first = place;
				place = this.#placeAfter(callee, place + 1, runs[run + 2]);
				const fn = bySite[site[callee]];
				if (callees.has(fn)) callees.get(fn).push(callee, first, place);
				else callees.set(fn, [callee, first, place]);
			}
		}
		return callees;
	}

	// As in a report, the time of an inlined callee is its caller's own.
	selfWeight(box) {
		const { functions } = this.profile;
		return box.children.reduce((self, child) =>
			self - child.weight + (functions[child.fn].isInlined ? this.selfWeight(child) : 0), box.weight);
	}

	// Whether a row has this frame of its stack in the tree, and at what depth.
	draws(row, stack) {
		return !this.around || stack > this.outermost[row];
	}

	depthOf(row, stack) {
		return this.frames.countBetween(this.around ? this.outermost[row] : 1, stack) + this.firstDepth - 1;
	}
}

// The first levels have most rows. Reading them ahead, in order of stacks, saves most cache misses.
const EAGER_LEVELS = 6;

function readAhead({ bySite, isRun }, { parent, site }, places, reached) {
	const levels = new (isRun.length > 2 ** 16 ? Int32Array : Uint16Array)(reached.length * EAGER_LEVELS);
	for (let place = 0; place < places.length; place++) {
		const first = places[place] * EAGER_LEVELS;
		let stack = reached[places[place]];
		let last = 0;
		for (let at = first, skipped = ALL; stack && at < first + EAGER_LEVELS; stack = parent[stack]) {
			const fn = bySite[site[stack]];
			if (fn === ALL || fn === skipped) continue;
			levels[at++] = fn;
			skipped = isRun[fn] ? fn : ALL;
			last = stack;
		}
		reached[places[place]] = last;
	}
	return levels;
}

// Functions above their callers. Opening a box sorts its one run by caller.
export class InvertedTree extends Tree {
	constructor(profile, frames, tally, options) {
		super(profile, frames, tally, options);
		this.starts = this.around ? this.outermost : frames.selfStack;
		// Each row's last frame so far.
		this.reached = this.starts.slice();
		this.levels = readAhead(frames, profile.stacks, this.places, this.reached);
		this.root = new Box(this, null, this.around, [0, 0, this.places.length]);
	}

	#moveOn(row, callee) {
		const { frames, reached } = this;
		return frames.functionAt(reached[row] = frames.drawnFrom(this.profile.stacks.parent[reached[row]], callee));
	}

	sum(measure, [, first, end]) {
		const [values, places] = [this.tally.measures[measure], this.places];
		let sum = 0;
		for (let place = first; place < end; place++) sum += values[places[place]];
		return sum;
	}

	expand({ fn, depth, runs: [, first, end] }) {
		const level = depth + 1 - this.firstDepth;
		const column = Math.min(level, EAGER_LEVELS - 1);
		// The last column serves every later level too.
		for (const row of level > column ? this.places.subarray(first, end) : []) {
			this.levels[row * EAGER_LEVELS + column] = this.#moveOn(row, fn);
		}
		return this.partition(first, end, this.levels, EAGER_LEVELS, column).filter(([caller]) => caller !== ALL);
	}

	selfWeight(box) {
		return !this.around && box.depth === this.firstDepth ? box.weight : 0;
	}

	draws(row, stack) {
		return stack <= this.starts[row];
	}

	depthOf(row, stack) {
		return this.frames.countBetween(stack, this.starts[row]) + this.firstDepth - 1;
	}
}
