// The heading, and the menus of events and threads.
import { byId, element } from './dom.js';
import { hasEvent } from './tally.js';
import { showCounted, showShare } from './words.js';

// A browser is slow to open a longer menu. Lighter threads can still be chosen by name.
const MAX_SINGLE_THREADS = 1000;
const DATES = new Intl.DateTimeFormat([], { dateStyle: 'medium', timeStyle: 'short' });

export function showHeading({ sides, isDiff }, sampleCount) {
	const { command, host, date } = sides.at(-1);
	const lost = sides.reduce((sum, side) => sum + side.lost, 0);
	const workload = command.match(/ -- (?:\S*\/)?(.+)/)?.[1];
	const files = sides.map(({ file }) => file.split('/').at(-1) || file);
	const paths = files[0] === files[1] ? sides.map(({ file }) => file) : files;
	const title = isDiff ? paths.join(' → ') : workload ?? files[0];
	document.title = `${title} – flame graph`;
	Object.assign(byId('title'), { textContent: title, title: command });
	byId('about').textContent = [
		showCounted(sampleCount, 'sample'),
		lost && `${showCounted(lost, 'event')} lost`,
		host,
		date && DATES.format(date),
	].filter(Boolean).join('  ·  ');
}

export function listEvents({ events }) {
	for (const { name } of events) byId('event').add(new Option(name));
	byId('event').disabled = events.length < 2;
}

// Groups of tracks, the heaviest first.
function groupTracks(tracks, keyOf) {
	const groups = new Map();
	for (const track of tracks) {
		const key = keyOf(track);
		if (!groups.has(key)) groups.set(key, { key, tracks: [], weight: 0 });
		groups.get(key).tracks.push(track);
		groups.get(key).weight += track.weight;
	}
	return [...groups.values()].sort((a, b) => b.weight - a.weight);
}

// An option's value is the key of its group, by one of these.
const THREAD_KEYS = {
	name: ({ name }) => `name ${name}`,
	process: ({ pid }) => `process ${pid}`,
	thread: ({ pid, tid }) => `thread ${pid} ${tid}`,
};

// Thread ids mean nothing across recordings, so a diff offers only names.
export function listThreads(profile, event) {
	const menu = byId('thread');
	const chosen = menu.value;
	const tracks = profile.tracks.filter((track) => hasEvent(track, event));
	const whole = tracks.reduce((sum, { weight }) => sum + weight, 0);
	const section = (label, groups, describe) => {
		const options = groups.map(({ key, weight, tracks: own }) =>
			new Option(describe(own) + (profile.isDiff ? '' : ` – ${showShare(weight, whole)}`), key));
		const made = Object.assign(element('optgroup'), { label });
		options.forEach((option) => made.append(option));
		if (options.length) menu.append(made);
	};
	const [names, processes, threads] = Object.values(THREAD_KEYS).map((keyOf) => groupTracks(tracks, keyOf));
	menu.replaceChildren(new Option('All threads', ''));
	if (profile.isDiff || names.length !== threads.length || names.length !== tracks.length ||
		threads.length > MAX_SINGLE_THREADS) {
		section('By name', names, ([{ name }]) => name);
	}
	if (!profile.isDiff && processes.length > 1 && processes.length < threads.length) {
		section('Processes', processes.slice(0, MAX_SINGLE_THREADS), (own) =>
			`${(own.findLast(({ pid, tid }) => pid === tid) ?? own[0]).name} (pid ${own[0].pid})`);
	}
	if (!profile.isDiff) {
		section('Threads', threads.slice(0, MAX_SINGLE_THREADS), (own) => `${own.at(-1).name} (tid ${own[0].tid})`);
	}
	menu.value = chosen;
	if (menu.selectedIndex < 0) menu.value = '';
}

// A predicate on tracks, for the selected option.
export function chosenThreads() {
	const key = byId('thread').value;
	const keyOf = THREAD_KEYS[key.split(' ')[0]];
	return (track) => !keyOf || keyOf(track) === key;
}
