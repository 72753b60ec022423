// Saves the graphs as they are zoomed and marked, but whole, with the heading above them.
import { byId, element } from './dom.js';
import { FONT, ROW_HEIGHT, fitted, layOut, paintFlames } from './painter.js';

const HEADING_HEIGHT = 2 * ROW_HEIGHT + 8;
// Browsers refuse a canvas much over 16,000 pixels high.
const MAX_SAVED_ROWS = 400;
const PNG_SCALE = 2;
const SVG_FONT = { 'font-size': 12, 'font-family': 'system-ui, sans-serif' };

const textOf = (id) => byId(id).textContent;

// As much of a canvas's context as the painter uses.
class SvgContext {
	globalAlpha = 1;

	constructor(width, height) {
		this.svg = this.#make('svg', { width, height, viewBox: `0 0 ${width} ${height}`, ...SVG_FONT });
	}

	#make(tag, attributes) {
		const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
		for (const [name, value] of Object.entries(attributes)) {
			made.setAttribute(name, typeof value === 'number' ? Number(value.toFixed(2)) : value);
		}
		return made;
	}

	#add(tag, attributes) {
		const opacity = this.globalAlpha < 1 ? { opacity: this.globalAlpha } : {};
		return this.svg.appendChild(this.#make(tag, { ...attributes, fill: this.fillStyle, ...opacity }));
	}

	fillRect(x, y, width, height) {
		this.#add('rect', { x, y, width, height });
	}

	fillText(text, x, y) {
		this.#add('text', { x, y, ...(this.font === FONT ? {} : { 'font-style': 'italic' }) }).append(text);
	}
}

// `contextOf` gets the picture's width and height.
function paintPicture(graphs, theme, contextOf) {
	const shown = graphs.filter(({ tree }) => tree);
	const width = shown[0].canvas.clientWidth;
	const layouts = shown.map(({ tree, zoomed, matches }) =>
		layOut(tree.root, zoomed, width, MAX_SAVED_ROWS / shown.length, matches));
	const height = layouts.reduce((sum, { rows }) => sum + (rows + 0.5) * ROW_HEIGHT, HEADING_HEIGHT);
	const context = Object.assign(contextOf(width, height), { fillStyle: theme.paper, font: FONT });
	context.fillRect(0, 0, width, height);
	context.fillStyle = theme.ink;
	[['title', 'about'], ['command']].forEach((ids, line) =>
		context.fillText(fitted(ids.map(textOf).join('  ·  '), width - 8), 4, (line + 1) * ROW_HEIGHT));
	let top = HEADING_HEIGHT;
	shown.forEach(({ tree, zoomed, matches, isUpward }, at) => {
		const { rows } = layouts[at];
		const topOf = (depth) => top + (isUpward ? rows - 1 - depth : depth) * ROW_HEIGHT;
		paintFlames(context, layouts[at], { theme, tree, zoomed, matches }, topOf, height);
		top += (rows + 0.5) * ROW_HEIGHT;
	});
	return context;
}

function download(blob, extension) {
	const link = Object.assign(element('a'), { href: URL.createObjectURL(blob), download: `flames.${extension}` });
	link.click();
	setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

export function saveSvg(graphs, theme) {
	const { svg } = paintPicture(graphs, theme, (width, height) => new SvgContext(width, height));
	download(new Blob([new XMLSerializer().serializeToString(svg)], { type: 'image/svg+xml' }), 'svg');
}

export function savePng(graphs, theme) {
	paintPicture(graphs, theme, (width, height) => {
		const canvas = Object.assign(element('canvas'), { width: width * PNG_SCALE, height: height * PNG_SCALE });
		const context = canvas.getContext('2d');
		context.scale(PNG_SCALE, PNG_SCALE);
		return context;
	}).canvas.toBlob((blob) => download(blob, 'png'));
}
