// Works out all that is shown from the address's fields. Each part is made again only when a field
// that it depends on has changed, so those who draw can compare parts by identity.
import { numbersOf } from './address.js';
import { memoized } from './dom.js';
import { Frames } from './frames.js';
import { ALL, valueOf } from './profile.js';
import { Matches, matchFunctions } from './search.js';
import { tallyFunctions, tallyOne, tallyTwo } from './tally.js';
import { CallTree, InvertedTree } from './tree.js';

export const hasEvent = (series, event) => series.event === event?.bySide[series.side];

// A hybrid CPU has one event for each kind of core, and most samples may be on either.
function defaultEvent(events) {
	const ranked = events.toSorted((a, b) => b.samples - a.samples);
	return ranked.find(({ isTracepoint }) => !isTracepoint) ?? ranked[0];
}

// Each is a key and a value.
export function conditionsOf({ strings }, field) {
	const numbers = numbersOf(field, strings.length);
	return Array.from({ length: numbers.length >> 1 }, (_, at) => numbers.slice(2 * at, 2 * at + 2));
}

function rangeOf({ timeline }, field) {
	const [first, end] = numbersOf(field, timeline.length + 1);
	return first < end ? [first, end] : null;
}

const lengthOf = ([first, end]) => end - first;

function makeTally(profile, event, isChosen, range, base, drawsOld) {
	if (profile.isDiff) {
		return tallyTwo(profile, event, [0, 1].map((side) =>
			({ isChosen: isChosen.map((is, at) => is && profile.series[at].side === side), scale: 1 })), drawsOld);
	}
	if (!base || !range) return tallyOne(profile, event, isChosen, range);
	const sides = [{ isChosen, range: base, scale: lengthOf(range) / lengthOf(base) }, { isChosen, range, scale: 1 }];
	return tallyTwo(profile, event, sides, drawsOld);
}

// Each has the field that holds its zoom.
function makeGraphs(profile, frames, tally, graph, around, groupedBy) {
	const make = (Kind, field) => ({ tree: new Kind(profile, frames, tally, { around, groupedBy }), field });
	if (around) return { callers: make(InvertedTree, 'zoomCallers'), callees: make(CallTree, 'zoomCallees') };
	return { callees: graph === 'inverted' ? make(InvertedTree, 'zoomInverted') : make(CallTree, 'zoom') };
}

export function viewMaker(profile) {
	const functionsOf = (field) => numbersOf(field, profile.firstValue).filter((fn) => fn !== ALL);
	const [range, base] = [0, 1].map(() => memoized((field) => rangeOf(profile, field)));
	const frames = memoized((...fields) => new Frames(profile, ...fields.map((field) => new Set(functionsOf(field)))));
	const drawn = memoized((shown, recursion) => (recursion ? shown.withRecursionCollapsed() : shown));
	const [filtered, chosen] = [0, 1].map(() => memoized((event, ...fields) => {
		const conditions = fields.flatMap((field) => conditionsOf(profile, field));
		return Uint8Array.from(profile.series, (series) =>
			hasEvent(series, event) && conditions.every(([key, value]) => valueOf(profile, series, key) === value));
	}));
	const [tally, graphs, byFunction] = [makeTally, makeGraphs, tallyFunctions].map(memoized);
	const search = memoized((text, regex) => (text ? matchFunctions(profile, text, Boolean(regex)) : {}));
	const onlyOne = memoized((wanted) => Uint8Array.from(profile.functions, (_, fn) => fn === wanted));
	const matches = memoized((shown, marks) => marks && new Matches(shown, marks));

	return (state) => {
		const view = {
			profile, state, ...search(state.q, state.regex),
			event: profile.events[numbersOf(state.event, profile.events.length)[0]] ?? defaultEvent(profile.events),
			range: range(state.range),
			base: base(state.base),
			frames: frames(state.hide, state.merge),
			groupedBy: numbersOf(state.group, profile.strings.length)[0],
			picked: functionsOf(state.fn)[0] ?? ALL,
			hidden: functionsOf(state.hide),
			merged: functionsOf(state.merge),
		};
		view.around = state.graph === 'callers' ? view.picked : ALL;
		view.isFiltered = filtered(view.event, state.where);
		view.isChosen = chosen(view.event, state.where, state.thread);
		view.tally = tally(profile, view.event, view.isChosen, view.range, view.base, state.side === 'old');
		view.graphs = graphs(profile, drawn(view.frames, state.recursion), view.tally, state.graph, view.around,
			view.groupedBy);
		view.matches = matches(view.frames, view.picked && !view.around ? onlyOne(view.picked) : view.marks);
		// This is the costliest part, and a drag does without it.
		view.byFunction = () => byFunction(profile, view.frames, view.tally);
		return view;
	};
}
