// The flame graph's interaction: hovering, keyboard navigation and zoom.
import { freshContext, oncePerFrame } from './dom.js';
import { NARROWEST_BOX, ROW_HEIGHT, layOut, paintFlames } from './painter.js';
import { hideTip, showTip } from './tip.js';
import { describeBox } from './words.js';

const ZOOM_MS = 160;
// Going to a box zooms in until it has at least this much of the width.
const LEAST_SHOWN = 0.05;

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
	#hovered = null;
	#glide = null;
	focused = null;
	repaint = oncePerFrame(() => this.#paint());

	// `onZoom` gets a box to zoom to, which then comes back through `show`.
	constructor(graph, theme, { onZoom, onFocus }) {
		Object.assign(this, { graph, theme, onZoom, onFocus });
		this.isUpward = graph.classList.contains('upward');
		[this.scroller, this.canvas] = ['.scroller', 'canvas'].map((selector) => graph.querySelector(selector));
		this.canvas.addEventListener('pointermove', (event) => this.#hover(event));
		this.canvas.addEventListener('pointerleave', () => this.#hover(null));
		this.canvas.addEventListener('click', (event) => this.#zoomTo(this.#boxAt(event)));
		this.scroller.addEventListener('scroll', () => this.#hover(null));
		new ResizeObserver(this.repaint).observe(this.scroller);
	}

	// `field` names the kind of tree. A box keeps the focus through changes within one kind.
	show({ tree, field } = {}, route, matches) {
		this.graph.hidden = !tree;
		const zoomed = tree?.root.follow(route);
		if (tree !== this.tree) {
			const kept = field === this.field && this.focused && tree.root.follow(this.focused.route);
			this.focused = kept && kept.fn === this.focused.fn ? kept : null;
			this.#glide = null;
		} else if (zoomed !== this.zoomed && !matchMedia('(prefers-reduced-motion: reduce)').matches) {
			this.#glide = { from: this.#span(), began: performance.now() };
		}
		const hasMoved = zoomed?.depth !== this.zoomed?.depth || field !== this.field;
		Object.assign(this, { tree, field, zoomed, matches });
		if (this.focused && !this.#isInSight(this.focused)) this.focused = null;
		if (tree && hasMoved) this.#reveal(this.focused ?? zoomed);
		this.#hover(null);
	}

	#isInSight(box) {
		const [inner, outer] = box.depth < this.zoomed.depth ? [this.zoomed, box] : [box, this.zoomed];
		let above = inner;
		while (above.depth > outer.depth) above = above.parent;
		return above === outer;
	}

	#zoomTo(box) {
		if (!box) return;
		this.focused = box.parent && box;
		this.onZoom(this, box);
	}

	// Focuses the box, and zooms as little as it takes to show it.
	goTo(box) {
		let shown = this.#isInSight(box) && this.zoomed.depth <= box.depth ? this.zoomed : this.tree.root;
		if (box.weight < LEAST_SHOWN * shown.weight) {
			shown = box;
			while (box.weight >= LEAST_SHOWN * shown.parent.weight) shown = shown.parent;
		}
		this.focused = box;
		this.onZoom(this, shown);
		this.#reveal(box);
	}

	// True if the key was handled.
	press(key) {
		const box = this.focused ?? this.zoomed;
		const top = box.depth > this.zoomed.depth ? this.zoomed : box;
		const [outward, inward] = this.isUpward ? ['ArrowDown', 'ArrowUp'] : ['ArrowUp', 'ArrowDown'];
		const action = {
			[outward]: () => this.#focus(box.parent),
			[inward]: () => this.#focus(box.depth < this.zoomed.depth
				? this.tree.root.follow(this.zoomed.route.slice(0, box.depth + 1)) : heaviest(box.children)),
			ArrowLeft: () => this.#focus(neighbour(box, -1, top)),
			ArrowRight: () => this.#focus(neighbour(box, 1, top)),
			Enter: () => this.#zoomTo(box),
			Backspace: () => this.#zoomTo(this.zoomed.parent),
		}[key];
		action?.();
		return Boolean(action);
	}

	#focus(box) {
		this.focused = box ?? this.focused ?? this.zoomed;
		this.#reveal(this.focused);
		this.onFocus(this);
	}

	// From the root's end. A graph that grows upward scrolls to negative numbers.
	get #scrolled() {
		return Math.abs(this.scroller.scrollTop);
	}

	#reveal(box) {
		const extent = this.canvas.parentElement;
		const [near, far] = [box.depth * ROW_HEIGHT, (box.depth + 2) * ROW_HEIGHT];
		// The box may lie beyond all that has been laid out so far.
		if (extent.offsetHeight < far) extent.style.height = `${far}px`;
		const scrolled = Math.min(near, Math.max(this.#scrolled, far - this.scroller.clientHeight));
		this.scroller.scrollTop = this.isUpward ? -scrolled : scrolled;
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
		const perPixel = weight / this.canvas.clientWidth;
		const fromRoot = this.isUpward ? this.canvas.clientHeight - offsetY : offsetY;
		const depth = Math.floor((fromRoot + this.#scrolled) / ROW_HEIGHT);
		let box = weight ? this.tree.root : null;
		while (box && box.depth < depth) {
			box = box.weight >= NARROWEST_BOX * perPixel ? box.childAt(start + offsetX * perPixel) : null;
		}
		return box;
	}

	#hover(event) {
		const box = (event && this.#boxAt(event)) ?? null;
		if (box !== this.#hovered || !event) this.repaint();
		this.#hovered = box;
		this.canvas.classList.toggle('pointing', Boolean(box));
		if (box) showTip(event, describeBox(box));
		else hideTip();
	}

	#paint() {
		const { theme, tree, matches, zoomed, focused, canvas } = this;
		if (!tree) return;
		const [height, scrolled, span] = [this.scroller.clientHeight, this.#scrolled, this.#span()];
		const topOf = (depth) =>
			(this.isUpward ? height + scrolled - (depth + 1) * ROW_HEIGHT : depth * ROW_HEIGHT - scrolled);
		canvas.style.height = `${height}px`;
		const layout = layOut(tree.root, span, canvas.clientWidth, (scrolled + 2 * height) / ROW_HEIGHT, matches);
		paintFlames(freshContext(canvas), layout, { theme, tree, matches, zoomed, focused, hovered: this.#hovered },
			topOf, height);
		canvas.parentElement.style.height = `${Math.max(height, (layout.rows + 2) * ROW_HEIGHT)}px`;
		if (span !== zoomed) this.repaint();
	}
}
