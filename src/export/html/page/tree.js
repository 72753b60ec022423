// The boxes of a flame graph. A box gets its children only when they are asked for, so the cost of
// a view follows what can be seen in it.

export const ROOT_LABEL = -1;

class Box {
	#children = null;

	// `amounts` has one number for each measure, the weight first.
	constructor(tree, parent, label, amounts, source) {
		this.tree = tree;
		this.parent = parent;
		this.depth = parent ? parent.depth + 1 : 0;
		this.label = label;
		this.amounts = amounts;
		this.weight = amounts[0];
		this.source = source;
		this.start = 0;
	}

	// In the order of their names, so that boxes keep their places as the range changes.
	get children() {
		if (this.#children) return this.#children;
		const { rank } = this.tree;
		this.#children = this.tree.expand(this).sort((a, b) => rank[a.label] - rank[b.label]);
		let start = this.start;
		for (const child of this.#children) {
			child.start = start;
			start += child.weight;
		}
		return this.#children;
	}

	// The labels from the root down, which find this box again in another tally.
	get route() {
		const labels = [];
		for (let box = this; box.parent; box = box.parent) labels.push(box.label);
		return labels.reverse();
	}

	// The box at the end of the route, or the last one on the way that exists.
	follow(route) {
		let box = this;
		for (const label of route) {
			const child = box.children.find((candidate) => candidate.label === label);
			if (!child) break;
			box = child;
		}
		return box;
	}

	childAt(position) {
		return this.children.find((child) => position >= child.start && position < child.start + child.weight);
	}
}

class Tree {
	constructor(profile, measures) {
		this.paths = profile.paths;
		this.rank = profile.rank ??= rankByName(profile.labels);
		this.measures = measures;
		this.root = new Box(this, null, ROOT_LABEL, measures.map(({ total }) => total[0]), 0);
	}
}

function rankByName(labels) {
	const rank = new Int32Array(labels.length);
	[...labels.keys()]
		.sort((a, b) => (labels[a].name > labels[b].name) - (labels[a].name < labels[b].name))
		.forEach((label, place) => { rank[label] = place; });
	return rank;
}

// Callers above their callees. A box's source is its path.
export class CallTree extends Tree {
	expand(box) {
		const { firstChild, nextSibling, label } = this.paths;
		const children = [];
		for (let path = firstChild[box.source]; path; path = nextSibling[path]) {
			if (!this.measures[0].total[path]) continue;
			children.push(new Box(this, box, label[path], this.measures.map(({ total }) => total[path]), path));
		}
		return children;
	}

	selfWeight(box) {
		return this.measures[0].self[box.source];
	}
}

function pickFrom(values, places) {
	const picked = new Float64Array(places.length);
	for (let at = 0; at < places.length; at++) picked[at] = values[places[at]];
	return picked;
}

function sumOf(amounts, next, first) {
	let sum = 0;
	for (let at = first; at; at = next[at]) sum += amounts[at];
	return sum;
}

// Functions above their callers. A box's source is a list of its stacks, linked through `next`.
// Opening a box distributes that list among its children, and moves each stack on to its caller.
export class InvertedTree extends Tree {
	constructor(profile, measures) {
		super(profile, measures);
		const [own, other] = [measures[0].self, (measures[1] ?? measures[0]).self];
		const ends = new Int32Array(own.length);
		let count = 1;
		for (let path = 1; path < own.length; path++) {
			if (own[path] || other[path]) ends[count++] = path;
		}
		// Stack 0 ends a list.
		this.reached = ends.slice(0, count);
		this.next = this.reached.map((_, stack) => stack - 1);
		this.amounts = measures.map(({ self }) => pickFrom(self, this.reached));
		this.firstByLabel = new Int32Array(profile.labels.length);
		this.root.source = count - 1;
	}

	expand(box) {
		const { reached, next, firstByLabel, paths: { parent, label } } = this;
		const callers = [];
		for (let stack = box.source, following; stack; stack = following) {
			following = next[stack];
			if (!reached[stack]) continue;
			const caller = label[reached[stack]];
			if (!firstByLabel[caller]) callers.push(caller);
			next[stack] = firstByLabel[caller];
			firstByLabel[caller] = stack;
			reached[stack] = parent[reached[stack]];
		}
		return callers.map((caller) => {
			const first = firstByLabel[caller];
			firstByLabel[caller] = 0;
			return new Box(this, box, caller, this.amounts.map((amounts) => sumOf(amounts, next, first)), first);
		}).filter((child) => child.weight);
	}

	selfWeight(box) {
		return box.depth === 1 ? box.weight : 0;
	}
}
