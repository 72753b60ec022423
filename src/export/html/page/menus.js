// The menus of events, threads and labels, and the chips of what has been filtered, hidden or merged.
import { fieldOf } from './address.js';
import { byId, element, memoized } from './dom.js';
import { valueOf } from './profile.js';
import { weighSeries } from './tally.js';
import { conditionsOf, hasEvent } from './view.js';
import { showCounted, showShare } from './words.js';

// A browser is slow to open a longer menu.
const MAX_VALUES = 1000;

// The values that the event's series have for a key, the heaviest first.
function valuesOf(profile, event, key) {
	const weights = weighSeries(profile);
	const values = new Map();
	profile.series.forEach((series, at) => {
		if (!hasEvent(series, event)) return;
		const value = valueOf(profile, series, key);
		if (!values.has(value)) values.set(value, { value, text: profile.strings[value], series: [], weight: 0 });
		values.get(value).series.push(series);
		values.get(value).weight += weights[at];
	});
	return [...values.values()].sort((a, b) => b.weight - a.weight);
}

// A diff's shares would mix its sides.
function makeSection({ isDiff }, label, key, values, describe = ({ text }) => text) {
	const whole = values.reduce((sum, { weight }) => sum + weight, 0);
	const options = values.slice(0, MAX_VALUES).map((it) =>
		new Option(describe(it) + (isDiff ? '' : ` – ${showShare(it.weight, whole)}`), fieldOf([key, it.value])));
	const cut = values.length > MAX_VALUES ? ` (the heaviest ${MAX_VALUES})` : '';
	return Object.assign(element('optgroup', ...options), { label: label + cut });
}

// Thread ids mean nothing across recordings, so a diff offers only names.
function listThreads(profile, event) {
	const { keys, strings, isDiff } = profile;
	const [names, processes, threads] = [keys.comm, keys.pid, keys.tid].map((key) =>
		(key < 0 || (isDiff && key !== keys.comm) ? [] : valuesOf(profile, event, key)));
	const commOf = (series) => strings[valueOf(profile, series, keys.comm)];
	const isMain = ({ labels }) => labels.get(keys.pid) === labels.get(keys.tid);
	const isOneToOne = names.length === threads.length && threads.length <= MAX_VALUES &&
		threads.every(({ series }) => series.every((one) => commOf(one) === commOf(series[0])));
	const hasProcesses = processes.length > 1 && processes.length < threads.length;
	byId('thread').replaceChildren(new Option('All threads', ''), ...[
		names.length && !isOneToOne && makeSection(profile, 'By name', keys.comm, names),
		hasProcesses && makeSection(profile, 'Processes', keys.pid, processes,
			({ series, text }) => `${commOf(series.findLast(isMain) ?? series[0])} (pid ${text})`),
		threads.length && makeSection(profile, 'Threads', keys.tid, threads,
			({ series, text }) => `${commOf(series.at(-1))} (tid ${text})`),
	].filter(Boolean));
}

// Only a key with several values can tell samples apart.
function listLabels(profile, event) {
	const keys = [...new Set(profile.series.flatMap(({ labels }) => [...labels.keys()]))]
		.map((key) => ({ key, name: profile.strings[key], values: valuesOf(profile, event, key) }))
		.filter(({ values }) => values.length > 1).sort((a, b) => a.name.localeCompare(b.name));
	const others = keys.filter(({ key }) => !Object.values(profile.keys).includes(key));
	byId('where').replaceChildren(new Option('Filter by…', ''),
		...others.map(({ key, name, values }) => makeSection(profile, name, key, values)));
	byId('group').replaceChildren(new Option('No groups', ''),
		...keys.map(({ key, name }) => new Option(`By ${name}`, key)));
	byId('where').hidden = !others.length;
	byId('group').hidden = !keys.length;
}

const listAll = memoized((profile, event) => {
	byId('event').replaceChildren(...profile.events.map(({ name, samples }, at) =>
		new Option(`${name} – ${showCounted(samples, 'sample')}`, at)));
	byId('event').disabled = profile.events.length < 2;
	listThreads(profile, event);
	listLabels(profile, event);
});

function select(id, value) {
	byId(id).value = value;
	if (byId(id).selectedIndex < 0) byId(id).value = '';
}

function showChips({ profile, state, hidden, merged, around }, change) {
	const { strings, functions } = profile;
	const isListed = byId('thread').value === state.thread;
	const without = (list, at) => fieldOf(list.toSpliced(at, 1).flat());
	const chipsOf = (field, list, describe) => list.map((item, at) => [describe(item), { [field]: without(list, at) }]);
	const showCondition = (ends) => ends.map((at) => strings[at]).join(' = ');
	const chips = [
		...chipsOf('thread', isListed ? [] : conditionsOf(profile, state.thread), showCondition),
		...chipsOf('where', conditionsOf(profile, state.where), showCondition),
		...chipsOf('hide', hidden, (fn) => `hidden: ${functions[fn].name}`),
		...chipsOf('merge', merged, (fn) => `merged: ${functions[fn].name}`),
		...(around ? [[`callers and callees of ${functions[around].name}`, { graph: '' }]] : []),
	];
	byId('chips').hidden = !chips.length;
	byId('chips').replaceChildren(...chips.map(([text, undone]) => {
		const chip = Object.assign(element('button', text), { type: 'button', title: `Undo ${text}` });
		chip.addEventListener('click', () => change(undone));
		return chip;
	}));
}

// `change` gets the fields that a chip undoes.
export function showMenus(view, change) {
	const { profile, event, state, tally } = view;
	listAll(profile, event);
	select('event', profile.events.indexOf(event));
	select('where', '');
	for (const field of ['thread', 'group', 'side']) select(field, state[field]);
	byId('side').hidden = !tally.isComparison;
	showChips(view, change);
}
