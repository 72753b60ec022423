// Which frames are drawn, and as which function, once some are hidden or merged. Nothing here visits
// every stack unless it must, for there may be millions.
import { ALL } from './profile.js';

export class Frames {
	// `hidden` and `merged` are sets of functions, among which libraries count.
	constructor(profile, hidden, merged) {
		const { functions, firstLibrary, sites } = profile;
		this.profile = profile;
		this.shownAs = Int32Array.from(functions, ({ library }, fn) =>
			(hidden.has(fn) || hidden.has(library) ? ALL : merged.has(library) ? library : fn));
		this.bySite = Int32Array.from(sites, ([fn]) => this.shownAs[fn + 1]);
		// A closed function has its callees merged into it. Consecutive frames of a run are one frame.
		this.isClosed = Uint8Array.from(functions, (_, fn) =>
			fn < firstLibrary && merged.has(fn) && this.shownAs[fn] === fn);
		this.isRun = Uint8Array.from(functions, (_, fn) => fn === ALL || fn >= firstLibrary);
		this.libraries = [...merged].filter((fn) => fn >= firstLibrary && !hidden.has(fn));
		this.#placeRows();
	}

	// The same frames, but that a function's calls of itself are one frame. That moves no row.
	withRecursionCollapsed() {
		return Object.create(this, { isRun: { value: this.isRun.map(() => 1) } });
	}

	functionAt(stack) {
		return stack ? this.bySite[this.profile.stacks.site[stack]] : ALL;
	}

	// The nearest frame from this one up that is drawn, if its callee was drawn as `callee`.
	drawnFrom(given, callee = ALL) {
		const { bySite, profile: { stacks: { parent, site } } } = this;
		const skipped = this.isRun[callee] ? callee : ALL;
		let stack = given;
		while (stack && (bySite[site[stack]] === ALL || bySite[site[stack]] === skipped)) stack = parent[stack];
		return stack;
	}

	// How many frames are drawn from the outer stack's down to the inner one's.
	countBetween(outer, inner) {
		const { parent } = this.profile.stacks;
		let count = 0;
		for (let stack = this.drawnFrom(inner); stack && stack >= outer; count++) {
			stack = this.drawnFrom(parent[stack], this.functionAt(stack));
		}
		return count;
	}

	// For each row, the outermost frame of its stack whose function is marked; or 0.
	findMarked(marks) {
		const { stacks: { count, site, end, firstRow, endRow }, rows } = this.profile;
		const [MARKED, CLOSED] = [1, 2];
		const kindOf = (fn) => (fn !== ALL && marks[fn] ? MARKED : this.isClosed[fn] * CLOSED);
		const kinds = Uint8Array.from(this.bySite, kindOf);
		const found = new Int32Array(rows.count);
		for (let stack = 1; stack < count; stack++) {
			if (!kinds[site[stack]]) continue;
			if (kinds[site[stack]] === MARKED) {
				for (let row = firstRow[stack]; row < endRow[stack]; row++) found[row] = stack;
			}
			stack = end[stack] - 1;
		}
		return found;
	}

	findFunction(wanted) {
		return this.findMarked(Uint8Array.from(this.shownAs, (_, fn) => fn === wanted));
	}

	// Gives each row the drawn frame that has its self time, that frame's function, and its leaf's.
	#placeRows() {
		const { bySite, shownAs, profile: { rows } } = this;
		const closed = this.isClosed.includes(1) ? this.findMarked(this.isClosed) : null;
		const [selfStack, selfFunction, leafFunction] = [0, 0, 0].map(() => new Int32Array(rows.count));
		Object.assign(this, { selfStack, selfFunction, leafFunction });
		for (let row = 0; row < rows.count; row++) {
			const closer = closed ? closed[row] : 0;
			const stack = rows.stack[row];
			// Most rows keep their leaves, and need no look at the stacks.
			const kept = closer || !stack ? ALL : bySite[rows.leafSite[row]];
			const leaf = kept ? stack : closer || this.drawnFrom(stack);
			const self = selfStack[row] = leaf <= rows.selfStack[row] ? leaf : this.drawnFrom(rows.selfStack[row]);
			leafFunction[row] = kept || this.functionAt(leaf);
			selfFunction[row] = (!closer && shownAs[rows.selfFunction[row]]) ||
				(self === leaf ? leafFunction[row] : this.functionAt(self));
		}
	}
}
