// Ties the controls to the address, and the address to the views. Every action is a change of fields.
import { fieldOf, numbersOf, readAddress, toggled, writeAddress } from './address.js';
import { BUTTONS_BY_KEY, buttonsOf } from './buttons.js';
import { byId, listen, oncePerFrame } from './dom.js';
import { Flames } from './flames.js';
import { HeatMap } from './heatmap.js';
import { Lanes } from './lanes.js';
import { showMenus } from './menus.js';
import { ALL, readProfile } from './profile.js';
import { showSource } from './source.js';
import { showDetails, showStatus } from './status.js';
import { FunctionTable } from './table.js';
import { Theme, showLegend } from './theme.js';
import { Timeline } from './timeline.js';
import { conditionsOf, viewMaker } from './view.js';
import { describeBox, describeFunction } from './words.js';

// With more, the table waits for the end of a drag, so that the graph can keep up.
const LARGE_STACK_COUNT = 50000;

const STRIPS_BY_ID = { 'timeline': Timeline, 'heat-map': HeatMap, 'lanes': Lanes };

class Page {
	profile = readProfile();
	makeView = viewMaker(this.profile);
	theme = new Theme(() => [...this.graphs, ...this.strips].forEach((part) => part.repaint()));
	graphs = ['callers', 'callees'].map((id) => new Flames(byId(id), this.theme, {
		onZoom: (graph, box) => this.change({ [(this.active = graph).field]: fieldOf(box.route) }),
		onFocus: () => this.showSubject(),
	}));
	active = this.graphs[1];
	strips = Object.entries(STRIPS_BY_ID).map(([id, Strip]) => new Strip(id, this.theme, {
		onRange: (range, isDragged) => this.chooseRange(range, isDragged),
		onThread: (condition) => this.change({ thread: toggled(this.state.thread, fieldOf(condition)) }),
	}));
	table = new FunctionTable(this.profile, {
		onPick: (fn) => this.pick(fn),
		onSort: (column) => this.change({ sort: String(column || '') }),
	});
	showDrag = oncePerFrame(() => this.dragged && this.show({ ...this.state, range: this.dragged }));

	get buttons() {
		return buttonsOf(this);
	}

	get zoomsOut() {
		return Object.fromEntries(this.graphs.filter(({ zoomed }) => zoomed?.parent).map(({ field }) => [field, '']));
	}

	// The frame that the details describe; null if they describe the function that was picked.
	get subjectBox() {
		return this.active.focused ?? (this.view.picked ? null : this.active.zoomed);
	}

	// The function that the actions apply to.
	get subject() {
		const fn = this.subjectBox?.fn ?? this.view.picked;
		return fn < this.profile.firstValue ? fn : ALL;
	}

	start() {
		this.show(readAddress());
		for (const id of Object.keys(this.buttons)) listen(id, 'click', () => this.pressButton(id));
		for (const field of ['event', 'thread', 'group', 'side']) {
			listen(field, 'change', () => this.change({ [field]: byId(field).value }));
		}
		listen('where', 'change', () => this.addCondition(byId('where').value));
		// A word is one step, however many letters it has.
		listen('search', 'input', () => this.change({ q: byId('search').value, fn: String(this.view.around || '') },
			!this.state.q || !byId('search').value));
		for (const graph of this.graphs) graph.scroller.addEventListener('focus', () => { this.active = graph; });
		addEventListener('keydown', (event) => this.press(event) && event.preventDefault());
		for (const type of ['popstate', 'pageshow']) addEventListener(type, () => this.show(readAddress()));
	}

	// A zoom that the new view lacks is dropped for good, and Back brings it back.
	change(fields, isNewStep = true) {
		this.show({ ...this.state, ...fields });
		for (const { tree, field, zoomed } of this.graphs) {
			if (tree) this.state[field] = fieldOf(zoomed.route);
		}
		writeAddress(this.state, isNewStep);
	}

	show(state) {
		const view = this.view = this.makeView(this.state = state);
		const { profile } = this;
		this.graphs.forEach((graph) => {
			const part = view.graphs[graph.graph.id];
			graph.show(part, part && numbersOf(state[part.field], profile.functions.length), view.matches);
		});
		if (!this.active.tree) this.active = this.graphs[1];
		if (byId('search').value !== state.q) byId('search').value = state.q;
		byId('search').ariaInvalid = Boolean(view.mistake);
		byId('empty').hidden = view.graphs.callees.tree.root.weight > 0;
		byId('time').hidden = !profile.timeline.width;
		for (const [id, { isShown, isPressed }] of [['heat-map', this.buttons.heat], ['lanes', this.buttons.threads]]) {
			byId(id).hidden = !isShown || !isPressed;
		}
		this.strips.forEach((strip) => strip.show(view));
		showStatus(view);
		showLegend(view.tally);
		if (this.dragged && profile.stacks.count > LARGE_STACK_COUNT) return;
		showMenus(view, (fields) => this.change(fields));
		this.table.show(view);
		showSource(profile, view.picked, view.tally);
		this.showSubject();
	}

	showSubject() {
		showDetails(this.subjectBox ? describeBox(this.subjectBox) : describeFunction(this.view, this.view.picked));
		for (const [id, { isPressed, isEnabled = true, isShown = true }] of Object.entries(this.buttons)) {
			Object.assign(byId(id), { ariaPressed: isPressed ?? null, disabled: !isEnabled, hidden: !isShown });
		}
	}

	pressButton(id) {
		const { act, fields, isEnabled = true, isShown = true } = this.buttons[id];
		if (!isEnabled || !isShown) return;
		if (act) act();
		else this.change(fields);
	}

	chooseRange(range, isDragged) {
		const field = range && range[1] - range[0] < this.profile.timeline.length ? fieldOf(range) : '';
		this.dragged = isDragged ? field || fieldOf(range) : null;
		if (isDragged) this.showDrag();
		else this.change({ range: field });
	}

	// A key has one value at a time.
	addCondition(field) {
		const [added] = conditionsOf(this.profile, field);
		const kept = conditionsOf(this.profile, this.state.where).filter(([key]) => key !== added?.[0]);
		this.change({ where: fieldOf([...kept, added ?? []].flat()) });
	}

	// A function that only the other side of a comparison has is shown there.
	pick(fn) {
		const { tally, byFunction, around } = this.view;
		const isElsewhere = tally.isComparison && !byFunction()[0].total[fn];
		const side = isElsewhere ? toggled(this.state.side, 'old') : this.state.side;
		this.graphs.forEach((graph) => { graph.focused = null; });
		const graph = around || this.state.graph === 'inverted' ? this.state.graph : '';
		this.change({ fn: around ? String(fn) : toggled(this.state.fn, String(fn)), side, graph });
	}

	goToMatch(direction) {
		const box = this.view.matches?.step(this.active.tree, direction);
		if (box) this.active.goTo(box);
	}

	undo() {
		const { q, fn, range, base } = this.state;
		this.graphs.forEach((graph) => { graph.focused = null; });
		if (this.buttons.reset.isEnabled) this.change(this.zoomsOut);
		else if (q || fn) this.change({ q: '', fn: '', graph: this.view.around ? '' : this.state.graph });
		else this.change(range && base ? { range: '' } : this.buttons['all-time'].fields);
	}

	pressInSearch({ key, shiftKey }) {
		if (key === 'Enter') this.goToMatch(shiftKey ? -1 : 1);
		else if (key === 'Escape') this.change({ q: '' });
		else if (key !== 'ArrowDown') return false;
		this.active.scroller.focus();
		return true;
	}

	// True if the key was handled.
	press(event) {
		const { key, target } = event;
		if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || byId('keys').open) return false;
		if (target.id === 'search') return this.pressInSearch(event);
		if (target.id === 'timeline' && this.strips[0].press(key)) return true;
		if (target.tagName === 'SELECT' && key !== '/' && key !== 'Escape') return false;
		if (target.tagName === 'BUTTON' && key === 'Enter') return false;
		if (target.id === 'source' && key.startsWith('Arrow')) return false;
		const action = Object.hasOwn(BUTTONS_BY_KEY, key) ? () => this.pressButton(BUTTONS_BY_KEY[key]) : {
			'/': () => byId('search').select(),
			'N': () => this.goToMatch(-1),
			'Escape': () => this.undo(),
		}[key];
		action?.();
		if (action || !this.active.press(key)) return Boolean(action);
		this.active.scroller.focus();
		return true;
	}
}

new Page().start();
