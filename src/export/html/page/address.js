// The whole view is a few strings, and they are kept in the address. So a view can be reloaded or
// sent to someone, and Back undoes a step. An empty string is a field's default.

const FIELDS = [
	'event', 'thread', 'where', 'group', 'range', 'base', 'side', 'graph', 'fn', 'q', 'regex', 'hide', 'merge',
	'recursion', 'sort', 'heat', 'lanes', 'zoom', 'zoomInverted', 'zoomCallers', 'zoomCallees',
];

export function readAddress() {
	const given = new URLSearchParams(location.hash.slice(1));
	return Object.fromEntries(FIELDS.map((field) => [field, given.get(field) ?? '']));
}

export function writeAddress(state, isNewStep) {
	const pairs = FIELDS.filter((field) => state[field]).map((field) => [field, state[field]]);
	const query = String(new URLSearchParams(pairs));
	if (query !== location.hash.slice(1)) history[isNewStep ? 'pushState' : 'replaceState'](null, '', `#${query}`);
}

// Anyone may have edited the address, so a number that is out of range is dropped.
export const numbersOf = (field, limit) =>
	field.split('.').filter((word) => /^\d+$/.test(word)).map(Number).filter((number) => number < limit);

export const fieldOf = (numbers) => numbers?.join('.') ?? '';
export const toggled = (field, value = '1') => (field === value ? '' : value);
