// What each button does now. It has `fields` to change or a function to `act`, and may say whether
// it is pressed, enabled and shown.
import { fieldOf, numbersOf, toggled } from './address.js';
import { byId } from './dom.js';
import { hasHeatMap } from './heatmap.js';
import { ALL } from './profile.js';
import { savePng, saveSvg } from './save.js';

export const BUTTONS_BY_KEY = {
	'?': 'help', 't': 'theme', 'i': 'invert', 'r': 'recursion', 'n': 'next', 'm': 'heat', 'l': 'threads',
	'c': 'around', 's': 'lines', 'h': 'hide', 'H': 'hide-dso', 'f': 'merge', 'F': 'merge-dso',
};

const toggleOf = (state, field, value = '1') =>
	({ fields: { [field]: toggled(state[field], value) }, isPressed: state[field] === value });

function timeButtons({ profile: { timeline, keys }, state, range, base, event }) {
	const hasRange = Boolean(range ?? base);
	return {
		'all-time': { fields: { range: '', base: '', side: '' }, isShown: hasRange },
		'compare': {
			fields: { base: base ? '' : state.range, range: base ? state.range : '', side: '' },
			isPressed: Boolean(base),
			isEnabled: hasRange,
		},
		'heat': { ...toggleOf(state, 'heat'), isShown: hasHeatMap(timeline) },
		// The lanes are there by default where they have states to show.
		'threads': {
			...toggleOf(state, 'lanes'),
			isPressed: (event?.timeKind !== 'cpu') !== Boolean(state.lanes),
			isShown: timeline.width > 0 && keys.tid >= 0,
		},
	};
}

function functionButtons({ profile: { functions, firstLibrary, files }, state, around }, subject) {
	const { library } = functions[subject];
	const [isAny, isReal] = [subject !== ALL, subject !== ALL && subject < firstLibrary];
	// The function that was picked may be one of those that go.
	const adding = (field, fn) => ({
		[field]: fieldOf([...new Set([...numbersOf(state[field], functions.length), fn])]),
		fn: around && fn !== around && fn !== functions[around].library ? state.fn : '',
	});
	return {
		'around': {
			fields: { fn: String(subject), graph: around === subject ? '' : 'callers' },
			isPressed: around === subject,
			isShown: isAny,
		},
		'lines': { fields: { fn: String(subject) }, isShown: isReal && Boolean(files) },
		'hide': { fields: adding('hide', subject), isShown: isAny },
		'merge': { fields: adding('merge', subject), isShown: isReal },
		'hide-dso': { fields: adding('hide', library), isShown: isReal },
		'merge-dso': { fields: adding('merge', library), isShown: isReal },
	};
}

export const buttonsOf = (page) => ({
	'help': { act: () => byId('keys').showModal() },
	'theme': { act: () => page.theme.toggle() },
	'save-svg': { act: () => saveSvg(page.graphs, page.theme) },
	'save-png': { act: () => savePng(page.graphs, page.theme) },
	'invert': toggleOf(page.state, 'graph', 'inverted'),
	'recursion': toggleOf(page.state, 'recursion'),
	'regex': toggleOf(page.state, 'regex'),
	'reset': { act: () => page.undo(), isEnabled: Object.keys(page.zoomsOut).length > 0 },
	'next': { act: () => page.goToMatch(1), isEnabled: Boolean(page.view.matches) },
	...timeButtons(page.view),
	...functionButtons(page.view, page.subject),
});
