// The page's lines of text: the heading, the range, what matched, and the chosen frame.
import { showRange } from './clock.js';
import { commandOf, showFilters } from './command.js';
import { byId } from './dom.js';
import { weighFound } from './tally.js';
import { showAmount, showCounted, showShare } from './words.js';

const DATES = new Intl.DateTimeFormat([], { dateStyle: 'medium', timeStyle: 'short' });
const SEPARATOR = '  ·  ';

function titleOf({ sides, isDiff }) {
	const paths = sides.map(({ file, inputs }) => (inputs.length === 1 && inputs[0] !== '-' ? inputs[0] : file));
	const files = paths.map((path) => path.split('/').at(-1) || path);
	if (isDiff) return (files[0] === files[1] ? paths : files).join(' → ');
	return sides[0].command.match(/ -- (?:\S*\/)?(.+)/)?.[1] ?? files[0];
}

function hostsOf({ series, strings }) {
	const key = strings.indexOf('host');
	const hosts = [...new Set(series.map(({ labels }) => strings[labels.get(key)]))]
		.filter((host) => host && host !== 'unknown');
	return hosts.length > 1 ? showCounted(hosts.length, 'host') : hosts[0];
}

function showHeading({ profile, tally }) {
	const { sides } = profile;
	const { command, date } = sides.at(-1);
	const [lost, files] = ['lost', 'fileCount'].map((field) => sides.reduce((sum, side) => sum + side[field], 0));
	const filters = showFilters(sides);
	document.title = `${titleOf(profile)} – flame graph`;
	Object.assign(byId('title'), { textContent: titleOf(profile), title: command });
	byId('about').textContent = [
		showCounted(tally.samples, 'sample'),
		files > sides.length && showCounted(files, 'input'),
		filters.length && `filtered by ${filters.join(' ')}`,
		lost && `${showCounted(lost, 'event')} lost`,
		profile.hosts ??= hostsOf(profile) ?? '',
		date && DATES.format(date),
	].filter(Boolean).join(SEPARATOR);
}

function describeRanges({ profile: { timeline }, range, base }) {
	if (!timeline.width) return '';
	if (!base && !range) return `Drag to choose a range of ${showRange(timeline, [0, timeline.length])}`;
	if (!base) return showRange(timeline, range);
	if (!range) return `Old: ${showRange(timeline, base)}. Now drag to choose the new range.`;
	const scaling = base[1] - base[0] === range[1] - range[0] ? '' : ', scaled to the length of the new';
	return `Old: ${showRange(timeline, base)}${scaling}. New: ${showRange(timeline, range)}`;
}

function describeMatches({ mistake, matches, tally, picked }) {
	if (!matches) return mistake && !picked ? `Not a valid pattern: ${mistake}` : '';
	const [own, other] = tally.measures.slice(0, tally.isComparison ? 2 : 1)
		.map((weights) => weighFound(matches.stackByRow, weights));
	const [before, after] = tally.drawsOld ? [own, other] : [other, own];
	if (!own && !other) return 'No match';
	if (tally.isComparison && !(before && after)) {
		return `${before ? 'Gone: it was' : 'New:'} ${showAmount(before || after, tally.event)}`;
	}
	return `Matched ${showShare(own, tally.whole)} (${showAmount(own, tally.event)})`;
}

export function showStatus(view) {
	showHeading(view);
	byId('range').value = describeRanges(view);
	byId('matched').value = describeMatches(view);
	byId('command').textContent = commandOf(view);
}

// The lines are a name, a library that may be empty, and numbers.
export function showDetails([name, place, ...numbers]) {
	const [words, figures] = byId('details').children;
	words.textContent = words.title = [name, place].filter(Boolean).join(SEPARATOR);
	figures.textContent = SEPARATOR + numbers.join(SEPARATOR);
}
