// The times of slices, as text. Nanoseconds since 1970 need a BigInt.
const NS_PER_SECOND = 1000000000n;
const TIME_OF_DAY = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' };
const [CLOCK, CALENDAR] = [{}, { month: 'short', day: 'numeric' }].map((more) =>
	new Intl.DateTimeFormat('en', { ...TIME_OF_DAY, ...more }));

export const timeAt = (origin, { width }, slice) => BigInt(origin) + BigInt(Math.round(slice * width));

// The point and as many decimals as the width of a slice needs.
function fractionOf(ns, width) {
	const digits = Math.max(0, 9 - Math.floor(Math.log10(width)));
	return digits ? `.${String(ns % NS_PER_SECOND).padStart(9, '0').slice(0, digits)}` : '';
}

export const showSeconds = (ns, width = 1) => `${ns / NS_PER_SECOND}${fractionOf(ns, width)}`;

// The clocks agree only to about a millisecond.
export function showTimeOfDay(timeline, slice) {
	const ns = timeAt(timeline.wallOrigin, timeline, slice);
	const format = timeline.length * timeline.width > 12 * 3600e9 ? CALENDAR : CLOCK;
	return format.format(Number(ns / 1000000n)) + fractionOf(ns, Math.max(timeline.width, 1e6));
}

export function showRange(timeline, ends) {
	const [first, end] = ends.map((slice) => showSeconds(timeAt(0, timeline, slice), timeline.width));
	const [since, until] = ends.map((slice) => showTimeOfDay(timeline, slice));
	return `${first} to ${end} s (${timeline.hasWallClock ? '' : 'about '}${since} to ${until})`;
}
