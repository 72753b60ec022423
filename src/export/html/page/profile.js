// Reads what html.c put in the page. Bulk data goes into typed arrays.
import { byId } from './dom.js';

// The function of the root, and of every frame that is not drawn.
export const ALL = 0;

// Returns a function that returns each varint in turn.
function numbersIn(id) {
	const bytes = atob(byId(id).textContent);
	let at = 0;
	byId(id).remove();
	return () => {
		let byte = bytes.charCodeAt(at++);
		if (byte < 128) return byte;
		let value = byte & 127;
		for (let scale = 128; byte & 128; scale *= 128) {
			byte = bytes.charCodeAt(at++);
			value += (byte & 127) * scale;
		}
		return value;
	};
}

const flagOf = (number) => number % 2;
const unflagged = (number) => Math.floor(number / 2);

// Stack 0 is the root. They are in preorder, so those below a stack are the ones up to its `end`.
function readStacks(count) {
	const next = numbersIn('stacks');
	const [parent, site, end] = [0, 0, count].map((value) => new Int32Array(count).fill(value));
	for (let stack = 1; stack < count; stack++) {
		const number = next();
		let caller = stack - 1;
		for (let ended = number & 1 ? next() : 0; ended; ended--) {
			end[caller] = stack;
			caller = parent[caller];
		}
		parent[stack] = caller;
		site[stack] = number >>> 1;
	}
	return { count, parent, site, end };
}

// Gives each stack the function whose total it counts toward. A recursive call counts toward none, so
// that a total has each sample once.
function findOutermost({ count, site, end }, sites, functionCount) {
	const functionBySite = Int32Array.from(sites, ([fn]) => fn + 1);
	const [countedAs, openUntil] = [new Int32Array(count), new Int32Array(functionCount + 1)];
	for (let stack = 1; stack < count; stack++) {
		const fn = functionBySite[site[stack]];
		if (stack < openUntil[fn]) continue;
		countedAs[stack] = fn;
		openUntil[fn] = end[stack];
	}
	return countedAs;
}

// A row is the samples of one series with one stack. They are sorted by stack, so each stack also
// gets the rows at and below it, from its `firstRow` up to its `endRow`.
function readRows(count, stacks) {
	const next = numbersIn('rows');
	const [stack, leafSite, series, selfStack, selfFunction] = [0, 0, 0, 0, 0].map(() => new Int32Array(count));
	stacks.firstRow = new Int32Array(stacks.count + 1);
	for (let row = 0, last = -1; row < count; row++) {
		selfStack[row] = stack[row] = Math.max(last, 0) + next();
		while (last < stack[row]) stacks.firstRow[++last] = row;
		leafSite[row] = stacks.site[stack[row]];
		series[row] = next();
		const self = next();
		for (let height = unflagged(self); height; height--) selfStack[row] = stacks.parent[selfStack[row]];
		if (flagOf(self)) selfFunction[row] = next() + 1;
	}
	const { firstRow, end } = stacks;
	firstRow.fill(count, count ? stack[count - 1] + 1 : 0);
	stacks.endRow = new Int32Array(stacks.count);
	for (let at = 0; at < stacks.count; at++) stacks.endRow[at] = firstRow[end[at]];
	return { count, stack, leafSite, series, selfStack, selfFunction };
}

// A sum is a row's samples in one slice of time. They are sorted by row.
function readSums(count, rowCount) {
	const next = numbersIn('sums');
	const sums = {
		row: new Int32Array(count), slice: new Int32Array(count),
		samples: new Float64Array(count), weight: new Float64Array(count),
	};
	for (let row = 0, at = 0, usualWeight = 0; row < rowCount; row++) {
		for (const end = at + next(); at < end; at++) {
			sums.row[at] = row;
			sums.slice[at] = next();
			const samples = next();
			sums.samples[at] = unflagged(samples);
			sums.weight[at] = flagOf(samples) ? next() : sums.samples[at] * usualWeight;
			usualWeight = Math.floor(sums.weight[at] / sums.samples[at]);
		}
	}
	return sums;
}

// The waits that lie in more than one slice. Their times are nanoseconds from the first slice.
function readWaits(count) {
	const next = numbersIn('waits');
	const waits = { count, row: new Int32Array(count), start: new Float64Array(count), end: new Float64Array(count) };
	for (let at = 0; at < count; at++) {
		waits.row[at] = next();
		waits.start[at] = next();
		waits.end[at] = waits.start[at] + next();
	}
	return waits;
}

// Whatever a frame can show is a function: the root, a real one, a whole library, or a label's value.
function listFunctions({ functions, dsos, strings }) {
	const firstLibrary = functions.length + 1;
	const libraries = dsos.map((dso, at) =>
		({ name: dso.startsWith('[') ? dso : `[${dso}]`, dso, kind: 'mark', library: firstLibrary + at }));
	const real = functions.map(([name, dso, kind, isInlined]) => {
		libraries[dso].kind = kind;
		return { name, dso: dsos[dso], kind, isInlined, library: firstLibrary + dso };
	});
	const values = strings.map((name) => ({ name, kind: 'mark' }));
	return { functions: [{ name: 'all', kind: 'mark' }].concat(real, libraries, values), firstLibrary,
		firstValue: firstLibrary + libraries.length };
}

const STATES_BY_LABEL = new Map([['runnable', 'runnable'], ['preempted', 'runnable']]);

// A series is one event with one set of labels. Keys and values are indexes into the strings.
function readSeries([side, event, ...pairs], strings) {
	const labels = new Map();
	for (let at = 0; at < pairs.length; at += 2) labels.set(pairs[at], pairs[at + 1]);
	const [, value] = [...labels].find(([key]) => strings[key] === 'state') ?? [];
	const state = value === undefined ? 'running' : STATES_BY_LABEL.get(strings[value]) ?? 'blocked';
	return { side, event, labels, state };
}

// A side is one profile: a diff has the old and the new.
export function readProfile() {
	const names = JSON.parse(byId('names').textContent);
	const noValue = names.strings.push('[none]') - 1;
	const stacks = readStacks(names.stackCount);
	const sites = names.sites ?? names.functions.map((_, at) => [at, 0, 0]);
	const keyOf = (name) => names.strings.indexOf(name);
	stacks.countedAs = findOutermost(stacks, sites, names.functions.length);
	return {
		...names,
		...listFunctions(names),
		stacks, sites, noValue,
		rows: readRows(names.rowCount, stacks),
		sums: readSums(names.sumCount, names.rowCount),
		waits: readWaits(names.waitCount),
		series: names.series.map((numbers) => readSeries(numbers, names.strings)),
		keys: { comm: keyOf('comm'), pid: keyOf('pid'), tid: keyOf('tid') },
		isDiff: names.sides.length > 1,
	};
}

export const valueOf = ({ noValue }, series, key) => series.labels.get(key) ?? noValue;
