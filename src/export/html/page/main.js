// Ties the controls to the views.
import { byId, oncePerFrame } from './dom.js';
import { Flames } from './flames.js';
import { chosenThreads, listEvents, listThreads, showHeading } from './menus.js';
import { readProfile } from './profile.js';
import { matchLabels, matchOneLabel, matchedWeight } from './search.js';
import { FunctionTable } from './table.js';
import { newMeasures, tally } from './tally.js';
import { Theme } from './theme.js';
import { Timeline } from './timeline.js';
import { CallTree, InvertedTree } from './tree.js';
import { showAmount, showShare } from './words.js';

// With more, the table waits for the end of a drag, so that the graph can keep up.
const LARGE_PATH_COUNT = 50000;

class Page {
	profile = readProfile();
	choice = { event: null, hasThread: null, range: null, side: Number(this.profile.isDiff) };
	measures = newMeasures(this.profile);
	isInverted = false;
	// The labels that the search box matches, and the one that was picked in the table.
	searched = null;
	picked = null;
	theme = new Theme(() => [this.flames, this.timeline].forEach((view) => view.repaint()));
	flames = new Flames(this.profile, this.theme, this.choice);
	timeline = new Timeline(this.profile, this.theme, this.choice, oncePerFrame(() => this.recount()));
	table = new FunctionTable(this.profile, this.choice, (label) => this.pick(label));

	start() {
		const { isDiff } = this.profile;
		const on = (id, type, action) => byId(id).addEventListener(type, action);
		byId('legend').hidden = isDiff;
		byId('diff-legend').hidden = byId('side-choice').hidden = !isDiff;
		on('event', 'change', () => this.chooseEvent());
		on('thread', 'change', () => this.chooseThreads());
		on('side', 'change', () => this.chooseSide());
		on('search', 'input', oncePerFrame(() => this.search()));
		on('invert', 'click', () => this.invert());
		on('reset', 'click', () => this.flames.zoomTo(this.flames.tree.root));
		on('theme', 'click', () => this.theme.toggle());
		on('help', 'click', () => byId('keys').showModal());
		addEventListener('keydown', (event) => this.press(event) && event.preventDefault());
		listEvents(this.profile);
		this.chooseEvent();
	}

	chooseEvent() {
		this.choice.event = this.profile.events[byId('event').selectedIndex];
		listThreads(this.profile, this.choice.event);
		this.chooseThreads();
	}

	chooseThreads() {
		this.choice.hasThread = chosenThreads();
		this.timeline.recount();
		this.recount();
	}

	chooseSide() {
		this.choice.side = Number(byId('side').value);
		this.recount();
	}

	recount() {
		showHeading(this.profile, tally(this.profile, this.choice, this.measures));
		this.growTree();
		if (!this.timeline.isDragged || this.profile.paths.count < LARGE_PATH_COUNT) {
			this.table.count(this.measures);
			this.table.list(this.searched);
		}
		this.showMatches();
	}

	growTree() {
		this.flames.show(new (this.isInverted ? InvertedTree : CallTree)(this.profile, this.measures));
	}

	invert() {
		byId('invert').ariaPressed = this.isInverted = !this.isInverted;
		this.growTree();
	}

	search() {
		const text = byId('search').value;
		this.searched = text ? matchLabels(this.profile.labels, text) : null;
		this.picked = null;
		this.table.list(this.searched);
		this.showMatches();
	}

	pick(label) {
		this.picked = label === this.picked ? null : label;
		this.showMatches();
	}

	showMatches() {
		const { labels, paths } = this.profile;
		const marks = this.picked === null ? this.searched : matchOneLabel(labels, this.picked);
		const weight = marks && matchedWeight(paths, marks, this.measures[0]);
		const share = `${showShare(weight, this.measures[0].total[0])} (${showAmount(weight, this.choice.event)})`;
		byId('matched').value = !marks ? '' : weight ? `Matched ${share}` : 'No match';
		this.table.highlight(this.picked);
		this.flames.mark(marks);
	}

	clearSearch() {
		byId('search').value = '';
		this.search();
	}

	undo() {
		if (this.flames.zoomed.parent) this.flames.zoomTo(this.flames.tree.root);
		else if (this.searched || this.picked !== null) this.clearSearch();
		else this.timeline.choose(null);
	}

	pressInSearch(key) {
		if (key === 'Escape') this.clearSearch();
		else if (key !== 'Enter' && key !== 'ArrowDown') return false;
		byId('scroller').focus();
		return true;
	}

	// True if the key was handled.
	press({ key, target, ctrlKey, metaKey, altKey, defaultPrevented }) {
		if (ctrlKey || metaKey || altKey || defaultPrevented || byId('keys').open) return false;
		if (target.id === 'search') return this.pressInSearch(key);
		if (target.id === 'timeline' && this.timeline.press(key)) return true;
		if (target.tagName === 'SELECT' && key !== '/' && key !== 'Escape') return false;
		if (target.tagName === 'BUTTON' && key === 'Enter') return false;
		const action = {
			'/': () => byId('search').select(),
			'?': () => byId('keys').showModal(),
			'i': () => this.invert(),
			't': () => this.theme.toggle(),
			'Escape': () => this.undo(),
		}[key];
		action?.();
		if (action || !this.flames.press(key)) return Boolean(action);
		byId('scroller').focus();
		return true;
	}
}

new Page().start();
