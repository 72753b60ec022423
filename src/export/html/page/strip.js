// What the canvases of time share: they draw a view, and a drag across one chooses a range of slices.
import { byId, freshContext, oncePerFrame } from './dom.js';
import { hideTip, showTip } from './tip.js';

// A shorter drag is a click.
export const GRIP = 4;

// A subclass has `paint` and `sliceAt`. It may have `describe`, and its own `grab` and `click`.
export class TimeStrip {
	#drag = null;
	repaint = oncePerFrame(() => this.canvas.clientWidth && this.paint(freshContext(this.canvas)));

	// `onRange` gets the range or null, and whether the drag goes on.
	constructor(id, theme, actions) {
		Object.assign(this, { canvas: byId(id), theme, ...actions });
		this.canvas.addEventListener('pointerdown', (event) => {
			this.#drag = { x: event.clientX, y: event.clientY, rangeAt: this.grab(event), began: event };
			this.canvas.setPointerCapture(event.pointerId);
		});
		this.canvas.addEventListener('pointermove', (event) => this.#move(event));
		this.canvas.addEventListener('pointerleave', hideTip);
		this.canvas.addEventListener('lostpointercapture', () => this.#release());
		new ResizeObserver(this.repaint).observe(this.canvas);
	}

	show(view) {
		this.view = view;
		this.repaint();
	}

	get length() {
		return this.view.profile.timeline.length;
	}

	// The edge between slices that is nearest to the pointer.
	sliceAt({ offsetX }) {
		return Math.round(Math.max(0, Math.min(1, offsetX / this.canvas.clientWidth)) * this.length);
	}

	// At least one slice, between two edges in either order.
	between(one, other) {
		const first = Math.min(one, other, this.length - 1);
		return [first, Math.max(one, other, first + 1)];
	}

	// Returns a function from a later event of the drag to its range.
	grab(event) {
		const anchor = this.sliceAt(event);
		return (later) => this.between(anchor, this.sliceAt(later));
	}

	click() {
		this.onRange(null, false);
	}

	#move(event) {
		const drag = this.#drag;
		const lines = !drag && this.describe?.(event);
		if (lines) showTip(event, lines);
		else hideTip();
		if (!drag || (!drag.range && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < GRIP)) return;
		this.onRange(drag.range = drag.rangeAt(event), true);
	}

	#release() {
		const { range, began } = this.#drag;
		this.#drag = null;
		if (range) this.onRange(range, false);
		else this.click(began);
	}

	// Fades what lies outside the ranges, and marks their ends.
	paintRanges(context, height) {
		const { range, base } = this.view;
		const width = this.canvas.clientWidth;
		const spans = [[base, this.theme.faint], [range, this.theme.accent]].filter(([ends]) => ends)
			.map(([ends, colour]) => [...ends.map((slice) => slice / this.length * width), colour]);
		let faded = 0;
		Object.assign(context, { fillStyle: this.theme.paper, globalAlpha: 0.7 });
		for (const [left, right] of range ? [...spans.toSorted((a, b) => a[0] - b[0]), [width, width]] : []) {
			context.fillRect(faded, 0, Math.max(0, left - faded), height);
			faded = Math.max(faded, right);
		}
		context.globalAlpha = 1;
		for (const [left, right, colour] of spans) {
			context.fillStyle = colour;
			[left, right].forEach((x) => context.fillRect(x - 1, 0, 2, height));
			context.fillRect(left, 0, right - left, 2);
		}
	}
}
