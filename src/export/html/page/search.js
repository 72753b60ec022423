// Finds functions by name, and the boxes that show them.
import { ALL } from './profile.js';
import { LinearRegex } from './regex.js';

// Returns a mark for each function, or else the mistake in the regular expression.
export function matchFunctions({ functions, firstValue }, text, isRegex) {
	const lowerText = text.toLowerCase();
	try {
		const pattern = isRegex && new LinearRegex(text);
		const matches = (it) =>
			(pattern ? pattern.test(it.name) : (it.lowerName ??= it.name.toLowerCase()).includes(lowerText));
		return { marks: Uint8Array.from(functions, (it, fn) => fn !== ALL && fn < firstValue && matches(it)) };
	} catch (error) {
		if (!(error instanceof SyntaxError)) throw error;
		return { mistake: error.message.split(': ').at(-1) };
	}
}

export class Matches {
	#visits = new WeakMap();

	constructor(frames, marks) {
		this.marks = marks;
		this.stackByRow = frames.findMarked(marks);
	}

	#isDrawnWithMatch(tree, row) {
		return this.stackByRow[row] !== 0 && tree.weights[row] > 0 && tree.draws(row, this.stackByRow[row]);
	}

	// The depth of a match at or below a box that is too thin to be opened; or -1.
	depthBelow(box) {
		if (this.marks[box.fn]) return box.depth;
		const row = box.findRow((candidate) => this.#isDrawnWithMatch(box.tree, candidate));
		const depth = row < 0 ? -1 : box.tree.depthOf(row, this.stackByRow[row]);
		return depth > box.depth ? depth : -1;
	}

	#weightBelow(box) {
		let sum = 0;
		if (this.marks[box.fn]) return box.weight;
		box.findRow((row) => { sum += this.#isDrawnWithMatch(box.tree, row) ? box.tree.weights[row] : 0; });
		return sum;
	}

	// The outermost matches. The branch with most of them comes first.
	*#boxesOf(root) {
		for (const pending = [root]; pending.length;) {
			const box = pending.pop();
			if (box.parent && this.marks[box.fn]) {
				yield box;
				continue;
			}
			box.children.map((child) => [child, this.#weightBelow(child)]).filter(([, weight]) => weight)
				.sort((a, b) => a[1] - b[1]).forEach(([child]) => pending.push(child));
		}
	}

	// The next match in the tree (1) or the previous (-1). After the last comes the first.
	step(tree, direction) {
		const visit = this.#visits.get(tree) ?? { boxes: this.#boxesOf(tree.root), seen: [], at: -1 };
		this.#visits.set(tree, visit);
		visit.at = Math.max(0, visit.at + direction);
		if (visit.at === visit.seen.length) {
			const { value, done } = visit.boxes.next();
			if (done) visit.at = 0;
			else visit.seen.push(value);
		}
		return visit.seen[visit.at];
	}
}
