// The flame graph's interaction: hovering, keyboard navigation and zoom.
import { byId, element, oncePerFrame } from './dom.js';
import { NARROWEST_BOX, ROW_HEIGHT, paintFlames } from './painter.js';
import { describeBox } from './words.js';

const ZOOM_MS = 160;

const heaviest = (boxes) => boxes.reduce((best, box) => (box.weight > best.weight ? box : best), boxes[0]);

// The nearest box in the same row, to the left (-1) or to the right (1), within `top`.
function neighbour(box, direction, top) {
	const pending = [top];
	const middle = ({ start, weight }) => start + weight / 2;
	const beyond = (other) => direction * (middle(other) - middle(box)) + other.weight / 2;
	while (pending.length) {
		const candidate = pending.pop();
		if (candidate === box || beyond(candidate) <= 0) continue;
		if (candidate.depth === box.depth) return candidate;
		const { children } = candidate;
		children.forEach((_, at) => pending.push(children[direction > 0 ? children.length - 1 - at : at]));
	}
	return null;
}

export class Flames {
	#scroller = byId('scroller');
	#canvas = byId('flames');
	#hovered = null;
	#zoomRoute = [];
	#glide = null;
	repaint = oncePerFrame(() => this.#paint());

	constructor(profile, theme, choice) {
		Object.assign(this, { profile, theme, choice });
		this.#canvas.addEventListener('pointermove', (event) => this.#hover(event));
		this.#canvas.addEventListener('pointerleave', () => this.#hover(null));
		this.#canvas.addEventListener('click', (event) => this.zoomTo(this.#boxAt(event)));
		this.#scroller.addEventListener('scroll', () => this.#hover(null));
		new ResizeObserver(this.repaint).observe(this.#scroller);
	}

	// A tree of the same kind keeps the zoom, even past a range that lacks the box.
	show(tree) {
		const isSameKind = tree.constructor === this.tree?.constructor;
		if (!isSameKind) this.#zoomRoute = [];
		this.tree = tree;
		this.zoomed = tree.root.follow(this.#zoomRoute);
		this.focused = isSameKind && this.focused ? tree.root.follow(this.focused.route) : null;
		this.#glide = null;
		byId('empty').hidden = tree.root.weight > 0;
		this.#hover(null);
	}

	mark(marks) {
		this.marks = marks;
		this.repaint();
	}

	zoomTo(box) {
		if (!box) return;
		const isStill = matchMedia('(prefers-reduced-motion: reduce)').matches;
		this.#glide = isStill ? null : { from: this.#span(), began: performance.now() };
		this.zoomed = box;
		this.focused = box.parent && box;
		this.#zoomRoute = box.route;
		this.#reveal(box);
	}

	// True if the key was handled.
	press(key) {
		const box = this.focused ?? this.zoomed;
		const top = box.depth > this.zoomed.depth ? this.zoomed : box;
		const action = {
			ArrowUp: () => this.#focus(box.parent),
			ArrowDown: () => this.#focus(box.depth < this.zoomed.depth
				? this.tree.root.follow(this.zoomed.route.slice(0, box.depth + 1)) : heaviest(box.children)),
			ArrowLeft: () => this.#focus(neighbour(box, -1, top)),
			ArrowRight: () => this.#focus(neighbour(box, 1, top)),
			Enter: () => this.zoomTo(box),
			Backspace: () => this.zoomTo(this.zoomed.parent),
		}[key];
		action?.();
		return Boolean(action);
	}

	#focus(box) {
		this.focused = box ?? this.focused ?? this.zoomed;
		this.#reveal(this.focused);
	}

	#reveal(box) {
		const { scrollTop, clientHeight } = this.#scroller;
		const [top, bottom] = [box.depth * ROW_HEIGHT, (box.depth + 2) * ROW_HEIGHT];
		// The box may lie below all that has been laid out so far.
		if (byId('extent').offsetHeight < bottom) byId('extent').style.height = `${bottom}px`;
		this.#scroller.scrollTop = Math.min(top, Math.max(scrollTop, bottom - clientHeight));
		this.#hover(null);
	}

	// The range of weight that fills the width.
	#span() {
		const part = this.#glide ? Math.min(1, (performance.now() - this.#glide.began) / ZOOM_MS) : 1;
		if (part === 1) return this.zoomed;
		const mix = (key) => this.zoomed[key] + (this.#glide.from[key] - this.zoomed[key]) * (1 - part) ** 3;
		return { start: mix('start'), weight: mix('weight') };
	}

	#boxAt({ offsetX, offsetY }) {
		const { start, weight } = this.#span();
		const perPixel = weight / this.#canvas.clientWidth;
		const depth = Math.floor((offsetY + this.#scroller.scrollTop) / ROW_HEIGHT);
		let box = weight ? this.tree.root : null;
		while (box && box.depth < depth) {
			box = box.weight >= NARROWEST_BOX * perPixel ? box.childAt(start + offsetX * perPixel) : null;
		}
		return box;
	}

	#hover(event) {
		const tip = byId('tip');
		const box = (event && this.#boxAt(event)) ?? null;
		if (box !== this.#hovered || !event) this.repaint();
		this.#hovered = box;
		this.#canvas.classList.toggle('pointing', Boolean(box));
		tip.hidden = !box;
		if (!box) return;
		tip.replaceChildren(...describeBox(box, this.profile, this.choice).map((line) => element('p', line)));
		const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4);
		const fitsBelow = event.clientY + 18 + tip.offsetHeight < innerHeight;
		tip.style.translate = `${left}px ${event.clientY + (fitsBelow ? 18 : -8 - tip.offsetHeight)}px`;
	}

	#paint() {
		const { profile, theme, tree, marks, zoomed, choice } = this;
		const { scrollTop, clientHeight } = this.#scroller;
		const span = this.#span();
		const outlined = [this.#hovered, this.focused];
		const scene = { profile, theme, tree, marks, zoomed, outlined, side: choice.side };
		this.#canvas.style.height = `${clientHeight}px`;
		const rows = paintFlames(this.#canvas, scene, span, scrollTop);
		byId('extent').style.height = `${Math.max(clientHeight, (rows + 2) * ROW_HEIGHT)}px`;
		const details = describeBox(this.focused ?? zoomed, profile, choice).filter(Boolean).join('  ·  ');
		if (byId('details').value !== details) byId('details').value = details;
		byId('reset').disabled = !zoomed.parent;
		if (span !== zoomed) this.repaint();
	}
}
