// The command that gives the page's numbers.
import { showSeconds, timeAt } from './clock.js';
import { conditionsOf } from './view.js';

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll('\'', '\'\\\'\'')}'`);

function spanFlags(timeline, range, prefix = '') {
	const [since, until] = range.map((slice) => `@${showSeconds(timeAt(timeline.wallOrigin, timeline, slice))}`);
	return [[`--${prefix}since`, since], [`--${prefix}until`, until]];
}

// The end of --time is inside its span.
function rangeFlags({ timeline }, range) {
	if (!range) return [];
	if (timeline.isOnWallClock) return spanFlags(timeline, range);
	const [first, end] = range.map((slice) => timeAt(timeline.origin, timeline, slice));
	return [['--time', `${showSeconds(first, timeline.width)},${showSeconds(end - 1n)}`]];
}

function conditionFlags({ profile, state }) {
	const { strings, noValue } = profile;
	return [state.thread, state.where].flatMap((field) => conditionsOf(profile, field)).map(([key, value]) =>
		['--where', `${strings[key]}=${value === noValue ? '' : strings[value].replace(/[*?[\\]/g, '\\$&')}`]);
}

// Two flags of one kind would be alternatives, so the page's take the place of the conversion's.
const kindOf = ([flag, value]) => (flag === '--where' ? value.split('=')[0] : flag);

// It is empty if no command gives them.
export function commandOf(view) {
	const { profile, event, range, base, tally } = view;
	const { sides, timeline, events, isDiff } = profile;
	if (!event || isDiff || (tally.isComparison && !timeline.hasWallClock)) return '';
	const own = [
		...(event.timeKind === 'cpu' ? [] : [['--time-kind', event.timeKind]]),
		...(events.length > 1 ? [['--event', event.name]] : []),
		...conditionFlags(view),
		...(tally.isComparison ? [...spanFlags(timeline, base, 'old-'), ...spanFlags(timeline, range, 'new-')]
			: rangeFlags(profile, range)),
	];
	const earlier = sides[0].filters.filter((flag) => !own.some((other) => kindOf(other) === kindOf(flag)));
	const words = [...sides[0].inputs.map((input) => ['-i', input]), ...earlier, ...own].flat();
	return `perfreel ${tally.isComparison ? 'diff' : 'report'} ${words.map(quoted).join(' ')}`;
}

export const showFilters = (sides) =>
	[...new Set(sides.flatMap(({ filters }) => filters.map((flag) => flag.map(quoted).join(' '))))];
