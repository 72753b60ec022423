// Draws the boxes that lie in a span on a tree.
import { freshContext } from './dom.js';
import { nameOf, shortNameOf } from './words.js';

export const ROW_HEIGHT = 18;
// A box narrower than this is not opened, and is drawn as part of a grey strip.
export const NARROWEST_BOX = 1;
const NARROWEST_TEXT = 26;
const TEXT_MARGIN = 4;
const DIMMED = 0.3;

// The boxes that are wide enough, the strips of those that are not, and how many rows there are.
// Rows go only a screen further than `lastRow`, because expanding a box is costly.
function layOut(root, { start, weight }, width, lastRow) {
	const scale = width / weight;
	const layout = { boxes: [], strips: [], rows: 0 };
	const pending = root.weight ? [root] : [];
	while (pending.length) {
		const box = pending.pop();
		const left = Math.max(0, (box.start - start) * scale);
		const right = Math.min(width, (box.start + box.weight - start) * scale);
		layout.boxes.push({ box, left, width: right - left });
		layout.rows = Math.max(layout.rows, box.depth + 1);
		if (box.depth >= lastRow) continue;
		let strip = null;
		for (const child of box.children) {
			const from = (child.start - start) * scale;
			const to = from + child.weight * scale;
			if (Math.min(to, width) - Math.max(from, 0) >= NARROWEST_BOX) {
				pending.push(child);
				strip = null;
			} else if (to > 0.01 && from < width - 0.01) {
				if (!strip) layout.strips.push(strip = { depth: child.depth, left: from });
				strip.width = to - strip.left;
			}
		}
	}
	return layout;
}

const letterWidths = new Map();

// Sums the widths of characters, which is much quicker than measuring each text.
function fitted(context, text, room) {
	const widthOf = (letter) => letterWidths.get(letter) ??
		letterWidths.set(letter, context.measureText(letter).width).get(letter);
	let [used, kept] = [0, 0];
	for (const letter of text) {
		used += widthOf(letter);
		if (used > room) return `${text.slice(0, kept)}…`;
		if (used <= room - widthOf('…')) kept += letter.length;
	}
	return text;
}

function captionOf(context, box, profile, room) {
	const name = nameOf(box, profile);
	const caption = fitted(context, name, room);
	return caption === name || !box.parent ? caption : fitted(context, shortNameOf(profile.labels[box.label]), room);
}

// `scene` has the profile, the tree, the theme, the side, the marks of a search or null, the box
// zoomed to, and those to outline. Returns the number of rows.
export function paintFlames(canvas, scene, span, scrolled) {
	const { profile, theme, marks } = scene;
	const context = freshContext(canvas);
	const height = canvas.clientHeight;
	const layout = layOut(scene.tree.root, span, canvas.clientWidth, (scrolled + 2 * height) / ROW_HEIGHT);
	const topOf = (depth) => depth * ROW_HEIGHT - scrolled;
	const boxes = layout.boxes.filter(({ box }) => topOf(box.depth + 1) > 0 && topOf(box.depth) < height);
	const isDimmed = (box) => (marks ? !marks[box.label] : box.depth < scene.zoomed.depth);

	context.fillStyle = theme.mark;
	context.globalAlpha = 0.6;
	for (const { depth, left, width } of layout.strips) context.fillRect(left, topOf(depth), width, ROW_HEIGHT - 1);
	for (const { box, left, width } of boxes) {
		const isMatch = marks?.[box.label] && !profile.isDiff;
		context.fillStyle = isMatch ? theme.match : theme.colourOf(box, profile, scene.side);
		context.globalAlpha = isDimmed(box) ? DIMMED : 1;
		context.fillRect(left, topOf(box.depth), width - Math.min(1, width / 4), ROW_HEIGHT - 1);
	}

	context.font = '12px system-ui, sans-serif';
	context.fillStyle = theme.ink;
	for (const { box, left, width } of boxes) {
		if (width < NARROWEST_TEXT) continue;
		context.globalAlpha = isDimmed(box) ? 2 * DIMMED : 1;
		context.fillText(captionOf(context, box, profile, width - 2 * TEXT_MARGIN),
			left + TEXT_MARGIN, topOf(box.depth) + ROW_HEIGHT - 5);
	}

	context.globalAlpha = 1;
	context.strokeStyle = theme.ink;
	for (const { box, left, width } of boxes) {
		if (!scene.outlined.includes(box)) continue;
		context.strokeRect(left + 0.5, topOf(box.depth) + 0.5, width - 1.5, ROW_HEIGHT - 2);
	}
	return layout.rows;
}
