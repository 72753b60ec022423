// Light and dark, and the colours of boxes in each.
import { byId, element } from './dom.js';
import { compared } from './words.js';

const SHADES = 12;
// The first hue and the spread, by kind of code.
const HUES = { user: [14, 32], kernel: [196, 24], jit: [96, 44], python: [316, 28] };

const NAMED_COLOURS = [
	'paper', 'panel', 'line', 'ink', 'faint', 'accent', 'user', 'mark', 'heat', 'running', 'runnable', 'blocked',
];

const hashOf = (text) => [...text].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 65521, 7);

export class Theme {
	// It follows the system until the user chooses.
	constructor(onChange) {
		const system = matchMedia('(prefers-color-scheme: dark)');
		this.#use(system.matches);
		this.onChange = onChange;
		system.addEventListener('change', () => this.isChosen || this.#use(system.matches));
	}

	toggle() {
		this.isChosen = true;
		this.#use(!this.isDark);
	}

	#use(isDark) {
		this.isDark = isDark;
		document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
		const style = getComputedStyle(document.documentElement);
		for (const name of NAMED_COLOURS) {
			this[name] = style.getPropertyValue(`--${name}`);
		}
		this.match = isDark ? '#7146d9' : '#cdb2ff';
		const shades = (make) => Array.from({ length: SHADES }, (_, shade) => make(shade / (SHADES - 1), shade));
		const colour = (hue, strength, lightness) =>
			`hsl(${hue}, ${strength * (isDark ? 68 : 88)}%, ${isDark ? 72 - lightness / 2 : lightness}%)`;
		this.byKind = Object.fromEntries(Object.entries(HUES).map(([kind, [hue, spread]]) =>
			[kind, shades((part, shade) => colour(hue + spread * part, 1, 70 + shade % 3 * 3))]));
		this.grew = shades((part) => colour(6, 0.6 + 0.4 * part, 88 - 24 * part));
		this.shrank = shades((part) => colour(212, 0.6 + 0.4 * part, 88 - 24 * part));
		this.onChange?.();
	}

	// A function has one colour wherever it appears, and in every recording.
	#colourOfFunction(it) {
		if (it.kind === 'mark' || it.name.startsWith('[')) return this.mark;
		it.shade ??= hashOf(it.name) % SHADES;
		return this.byKind[it.kind][it.shade];
	}

	#colourOfChange(box) {
		const { before, after, change, isNoise } = compared(box.amounts, box.tree.tally);
		const shade = Math.round(Math.abs(change) / Math.max(before, after) * (SHADES - 1));
		return isNoise ? this.mark : (change > 0 ? this.grew : this.shrank)[shade];
	}

	// The state that has most of its time.
	#colourOfState(box) {
		const [weight, runnable, blocked] = box.amounts;
		const running = weight - runnable - blocked;
		if (running >= Math.max(runnable, blocked)) return this.running;
		return runnable >= blocked ? this.runnable : this.blocked;
	}

	colourOf(box) {
		const { tally, profile } = box.tree;
		if (tally.isComparison) return this.#colourOfChange(box);
		return tally.hasStates ? this.#colourOfState(box) : this.#colourOfFunction(profile.functions[box.fn]);
	}
}

export function showLegend({ isComparison, hasStates }) {
	const entries = isComparison ? [['grew'], ['shrank'], ['mark', 'within noise']]
		: hasStates ? [['running'], ['runnable'], ['blocked']]
			: [['user'], ['kernel'], ['jit', 'JIT'], ['python', 'Python'], ['mark', 'no name']];
	byId('legend').replaceChildren(...entries.map(([colour, text = colour]) => {
		const entry = element('span', text);
		entry.style.setProperty('--colour', `var(--${colour})`);
		return entry;
	}));
}
