// Draws the boxes that lie in a span of a tree, on a canvas or on anything that works like one.
import { shortNameOf } from './words.js';

export const ROW_HEIGHT = 18;
export const FONT = '12px system-ui, sans-serif';
// A box narrower than this is not opened, and is drawn as part of a grey strip.
export const NARROWEST_BOX = 1;
const NARROWEST_TEXT = 26;
const NARROWEST_MATCH = 2;
const TEXT_MARGIN = 4;
const BASELINE = 13;
const STATE_BAR_HEIGHT = 3;
const DIMMED = 0.3;
const INLINED = 0.6;

// The boxes that are wide enough, the strips of those that are not, the matches within those, and how
// many rows there are. It stops at `lastRow`, because opening a box is costly.
export function layOut(root, { start, weight }, width, lastRow, matches) {
	const scale = width / weight;
	const layout = { boxes: [], strips: [], ticks: [], rows: 0 };
	const pending = root.weight ? [root] : [];
	while (pending.length) {
		const box = pending.pop();
		const left = Math.max(0, (box.start - start) * scale);
		const right = Math.min(width, (box.start + box.weight - start) * scale);
		layout.boxes.push({ box, left, width: right - left });
		layout.rows = Math.max(layout.rows, box.depth + 1);
		if (box.depth >= lastRow) continue;
		let [strip, tickEnd] = [null, -Infinity];
		for (const child of box.children) {
			const from = (child.start - start) * scale;
			const to = from + child.weight * scale;
			if (Math.min(to, width) - Math.max(from, 0) >= NARROWEST_BOX) {
				pending.push(child);
				strip = null;
			} else if (to > 0 && from < width && Math.min(to, width - from) > 1e-9 * width) {
				if (!strip) layout.strips.push(strip = { depth: child.depth, left: from });
				strip.width = to - strip.left;
				const depth = matches && from >= tickEnd ? matches.depthBelow(child) : -1;
				if (depth < 0) continue;
				layout.ticks.push({ depth, left: Math.min(from, width - NARROWEST_MATCH) });
				layout.rows = Math.max(layout.rows, depth + 1);
				tickEnd = from + NARROWEST_MATCH;
			}
		}
	}
	return layout;
}

const ruler = Object.assign(document.createElement('canvas').getContext('2d'), { font: FONT });
const letterWidths = new Map();

// Sums the widths of characters, which is much quicker than measuring each text.
export function fitted(text, room) {
	const widthOf = (letter) => letterWidths.get(letter) ??
		letterWidths.set(letter, ruler.measureText(letter).width).get(letter);
	let [used, kept] = [0, 0];
	for (const letter of text) {
		used += widthOf(letter);
		if (used > room) return `${text.slice(0, kept)}…`;
		if (used <= room - widthOf('…')) kept += letter.length;
	}
	return text;
}

function captionOf(it, room) {
	const caption = fitted(it.name, room);
	return caption === it.name ? caption : fitted(shortNameOf(it), room);
}

// Running, runnable and blocked time, as a bar along the foot of a box that has more than one.
function paintStates(context, theme, { box, left, width }, top) {
	const [weight, runnable, blocked] = box.amounts;
	const parts = [['running', weight - runnable - blocked], ['runnable', runnable], ['blocked', blocked]];
	let at = left;
	for (const [state, part] of parts.some(([, one]) => one === weight) ? [] : parts) {
		context.fillStyle = theme[state];
		context.fillRect(at, top + ROW_HEIGHT - 1 - STATE_BAR_HEIGHT, (width - 1) * part / weight, STATE_BAR_HEIGHT);
		at += (width - 1) * part / weight;
	}
}

function paintBoxes(context, boxes, { theme, tree, matches, isDimmed }, topOf) {
	for (const placed of boxes) {
		const { box, left, width } = placed;
		const isMatch = matches?.marks[box.fn] && !tree.tally.isComparison;
		context.fillStyle = isMatch ? theme.match : theme.colourOf(box);
		const isPale = !isMatch && tree.profile.functions[box.fn].isInlined;
		context.globalAlpha = isDimmed(box) ? DIMMED : isPale ? INLINED : 1;
		context.fillRect(left, topOf(box.depth), width - Math.min(1, width / 4), ROW_HEIGHT - 1);
		if (tree.tally.hasStates && !isMatch && width > NARROWEST_TEXT) {
			paintStates(context, theme, placed, topOf(box.depth));
		}
	}
}

function paintCaptions(context, boxes, { theme, tree, isDimmed }, topOf) {
	context.fillStyle = theme.ink;
	for (const isInlined of [false, true]) {
		context.font = isInlined ? `italic ${FONT}` : FONT;
		for (const { box, left, width } of boxes) {
			const it = tree.profile.functions[box.fn];
			if (width < NARROWEST_TEXT || Boolean(it.isInlined) !== isInlined) continue;
			context.globalAlpha = isDimmed(box) ? 2 * DIMMED : 1;
			context.fillText(captionOf(it, width - 2 * TEXT_MARGIN), left + TEXT_MARGIN, topOf(box.depth) + BASELINE);
		}
	}
}

// `given` has the theme, the tree, the matches if any, and the boxes zoomed to, hovered and focused.
export function paintFlames(context, layout, given, topOf, height) {
	const { theme, matches, zoomed, hovered, focused } = given;
	const scene = { ...given, isDimmed: (box) => (matches ? !matches.marks[box.fn] : box.depth < zoomed.depth) };
	const isInSight = (depth) => topOf(depth) > -ROW_HEIGHT && topOf(depth) < height;
	const boxes = layout.boxes.filter(({ box }) => isInSight(box.depth));
	const thinMatches = boxes.filter(({ box, width }) => width < 2 * NARROWEST_MATCH && matches?.marks[box.fn]);

	Object.assign(context, { fillStyle: theme.mark, globalAlpha: 0.6 });
	for (const { depth, left, width } of layout.strips) context.fillRect(left, topOf(depth), width, ROW_HEIGHT - 1);
	paintBoxes(context, boxes, scene, topOf);
	Object.assign(context, { fillStyle: theme.accent, globalAlpha: 1 });
	for (const { box, depth = box.depth, left } of layout.ticks.concat(thinMatches)) {
		context.fillRect(left, topOf(depth), NARROWEST_MATCH, ROW_HEIGHT - 1);
	}
	paintCaptions(context, boxes, scene, topOf);
	context.globalAlpha = 1;
	for (const { box, left, width } of boxes.filter((placed) => placed.box === hovered || placed.box === focused)) {
		context.strokeStyle = box === focused ? theme.accent : theme.ink;
		context.lineWidth = box === focused ? 2 : 1;
		context.strokeRect(left + 0.5, topOf(box.depth) + 0.5, width - 1.5, ROW_HEIGHT - 2);
	}
}
