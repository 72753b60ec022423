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

// Functions above their callers. A box's source lists its stacks, each as two paths: where the
// stack ends, and how far up it has been followed.
export class InvertedTree extends Tree {
	constructor(profile, measures) {
		super(profile, measures);
		const other = (measures[1] ?? measures[0]).self;
		this.root.source = [];
		measures[0].self.forEach((weight, path) => {
			if (weight || other[path]) this.root.source.push(path, path);
		});
	}

	expand(box) {
		const { parent, label } = this.paths;
		const stacks = box.source;
		const byLabel = new Map();
		for (let at = 0; at < stacks.length; at += 2) {
			const path = stacks[at + 1];
			if (!path) continue;
			if (!byLabel.has(label[path])) byLabel.set(label[path], []);
			byLabel.get(label[path]).push(stacks[at], parent[path]);
		}
		return Array.from(byLabel, ([caller, own]) => new Box(this, box, caller, this.#add(own), own))
			.filter((child) => child.weight);
	}

	#add(stacks) {
		return this.measures.map(({ self }) => {
			let sum = 0;
			for (let at = 0; at < stacks.length; at += 2) sum += self[stacks[at]];
			return sum;
		});
	}

	selfWeight(box) {
		return box.depth === 1 ? box.weight : 0;
	}
}
