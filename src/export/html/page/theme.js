// Light and dark, and the colours of boxes in each.
import { ROOT_LABEL } from './tree.js';
import { compared } from './words.js';

const SHADES = 12;
// The first hue and the spread, by kind of code.
const HUES = { user: [14, 32], kernel: [196, 24], jit: [96, 44], python: [316, 28] };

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
		for (const name of ['paper', 'panel', 'line', 'ink', 'faint', 'accent', 'user', 'mark']) {
			this[name] = style.getPropertyValue(`--${name}`);
		}
		this.match = isDark ? '#7146d9' : '#cdb2ff';
		const shades = (make) => Array.from({ length: SHADES }, (_, shade) => make(shade / (SHADES - 1), shade));
		const colour = (hue, strength, lightness) =>
			`hsl(${hue} ${strength * (isDark ? 68 : 88)}% ${isDark ? 72 - lightness / 2 : lightness}%)`;
		this.byKind = Object.fromEntries(Object.entries(HUES).map(([kind, [hue, spread]]) =>
			[kind, shades((part, shade) => colour(hue + spread * part, 1, 70 + shade % 3 * 3))]));
		this.grew = shades((part) => colour(6, 0.6 + 0.4 * part, 88 - 24 * part));
		this.shrank = shades((part) => colour(212, 0.6 + 0.4 * part, 88 - 24 * part));
		this.onChange?.();
	}

	// A function has one colour wherever it appears, and in every recording.
	#colourOfLabel(label) {
		if (label.kind === 'mark' || label.name.startsWith('[')) return this.mark;
		label.shade ??= hashOf(label.name) % SHADES;
		return this.byKind[label.kind][label.shade];
	}

	#colourOfChange(box, side) {
		const { before, after, change, isNoise } = compared(box.amounts, side);
		const shade = Math.round(Math.abs(change) / Math.max(before, after) * (SHADES - 1));
		return isNoise ? this.mark : (change > 0 ? this.grew : this.shrank)[shade];
	}

	colourOf(box, profile, side) {
		if (profile.isDiff) return this.#colourOfChange(box, side);
		return box.label === ROOT_LABEL ? this.mark : this.#colourOfLabel(profile.labels[box.label]);
	}
}
