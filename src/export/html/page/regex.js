// Regular expressions in linear time. The browser's own backtrack, so `^(\w+_?)+alloc$` would freeze
// the page. They still check the syntax, and test single characters. The rest is an automaton whose
// states are made as they are reached.

const MAX_NODES = 2000;
const MAX_STATES = 10000;
const TOKEN = /\(\?(?:[:=!]|<[=!]|<\w+>)|\[(?:\\.|[^\]\\])*\]|\\(?:x[\da-f]{2}|u[\da-f]{4}|.)|\{\d+(?:,\d*)?\}|./gis;
const NEEDS_BACKTRACKING = /^(\(\?<?[=!]|\\[1-9k])$/;
const COUNTS = { '*': [0, Infinity], '+': [1, Infinity], '?': [0, 1] };
const isWord = (letter) => /\w/.test(letter);

// Each gets the characters on either side, which are empty at the ends.
const ASSERTIONS = new Map([
	['^', (before) => !before],
	['$', (_, after) => !after],
	['\\b', (before, after) => isWord(before) !== isWord(after)],
	['\\B', (before, after) => isWord(before) === isWord(after)],
]);

function countOf(token = '') {
	const [, least, comma, most] = token.match(/^\{(\d+)(,?)(\d*)\}$/) ?? [];
	return least ? [Number(least), comma && !most ? Infinity : Number(most || least)] : COUNTS[token];
}

// Each part of the pattern becomes a function that takes the node after it, and returns its first.
class Compiler {
	nodes = [{ isMatch: true }];

	constructor(pattern) {
		this.tokens = (pattern.match(TOKEN) ?? []).reverse();
		this.start = this.#alternatives()(0);
	}

	#add(node) {
		if (this.nodes.length > MAX_NODES) throw new SyntaxError('It is too large');
		return this.nodes.push(node) - 1;
	}

	#alternatives() {
		const sequences = [[]];
		for (let token; (token = this.tokens.pop()) !== undefined && token !== ')';) {
			if (token === '|') sequences.push([]);
			else sequences.at(-1).push(this.#repeated(this.#atom(token)));
		}
		const link = (parts, next) => parts.reduceRight((at, part) => part(at), next);
		return (next) => this.#add({ choices: sequences.map((parts) => link(parts, next)) });
	}

	#atom(token) {
		if (NEEDS_BACKTRACKING.test(token)) throw new SyntaxError('Lookarounds and backreferences are not supported');
		if (token.startsWith('(')) return this.#alternatives();
		if (ASSERTIONS.has(token)) return (next) => this.#add({ holds: ASSERTIONS.get(token), choices: [next] });
		const letters = new RegExp(token, 'is');
		return (next) => this.#add({ letters, next });
	}

	#repeated(part) {
		const [least, most] = countOf(this.tokens.at(-1)) ?? [];
		if (least === undefined) return part;
		this.tokens.pop();
		if (this.tokens.at(-1) === '?') this.tokens.pop();
		return (next) => {
			let at = next;
			if (most === Infinity) {
				at = this.#add({ choices: [next] });
				this.nodes[at].choices.push(part(at));
			}
			for (let count = least; count < most && most < Infinity; count++) {
				at = this.#add({ choices: [part(at), next] });
			}
			for (let count = 0; count < least; count++) at = part(at);
			return at;
		};
	}
}

const MATCHED = { after: new Map() };

// It ignores case, and matches anywhere in a text. A mistake throws a SyntaxError.
export class LinearRegex {
	#states = new Map();

	constructor(pattern) {
		RegExp(pattern);
		Object.assign(this, new Compiler(pattern));
	}

	// A state is the nodes that are waiting for a character, and the kind of the one before.
	#state(nodes, before) {
		const key = `${before}${nodes}`;
		if (this.#states.size > MAX_STATES) throw new SyntaxError('It is too complex');
		if (!this.#states.has(key)) this.#states.set(key, { nodes, before, after: new Map() });
		return this.#states.get(key);
	}

	#step(state, letter) {
		const reached = new Set([this.start, ...state.nodes]);
		const following = new Set();
		for (const at of reached) {
			const { isMatch, holds, choices, letters, next } = this.nodes[at];
			if (isMatch) return MATCHED;
			if (letters?.test(letter)) following.add(next);
			if (choices && (!holds || holds(state.before, letter))) choices.forEach((choice) => reached.add(choice));
		}
		return this.#state([...following].sort((a, b) => a - b), isWord(letter) ? 'a' : ' ');
	}

	test(text) {
		let state = this.first ??= this.#state([], '');
		for (let at = 0; at <= text.length && state !== MATCHED; at++) {
			const letter = text.charAt(at);
			state = state.after.get(letter) ?? state.after.set(letter, this.#step(state, letter)).get(letter);
		}
		return state === MATCHED;
	}
}
