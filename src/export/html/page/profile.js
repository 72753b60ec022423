// Reads what html.c put in the page. Bulk data goes into typed arrays.
import { byId } from './dom.js';

// Returns a function that returns each varint in turn.
function numbersIn(id) {
	const bytes = atob(byId(id).textContent);
	let at = 0;
	byId(id).remove();
	return () => {
		let value = 0;
		for (let scale = 1; ; scale *= 128) {
			const byte = bytes.charCodeAt(at++);
			value += (byte & 127) * scale;
			if (!(byte & 128)) return value;
		}
	};
}

const flagOf = (number) => number % 2;
const unflagged = (number) => Math.floor(number / 2);

// Path 0 is the root, and a parent comes before its children.
function readPaths(count, labelCount) {
	const next = numbersIn('paths');
	const paths = {
		count,
		parent: new Int32Array(count),
		label: new Int32Array(count),
		firstChild: new Int32Array(count),
		nextSibling: new Int32Array(count),
	};
	for (let path = 1; path < count; path++) {
		const parent = path - next();
		paths.parent[path] = parent;
		paths.label[path] = next();
		paths.nextSibling[path] = paths.firstChild[parent];
		paths.firstChild[parent] = path;
	}
	paths.isOutermost = findOutermost(paths, labelCount);
	return paths;
}

// Marks the calls that are not recursive, so that a function's total counts a sample only once.
function findOutermost({ count, parent, label, firstChild, nextSibling }, labelCount) {
	const isOutermost = new Uint8Array(count);
	const open = new Int32Array(labelCount);
	for (let path = firstChild[0]; path;) {
		isOutermost[path] = open[label[path]]++ === 0;
		if (firstChild[path]) {
			path = firstChild[path];
			continue;
		}
		for (; path && !nextSibling[path]; path = parent[path]) open[label[path]]--;
		if (path) open[label[path]]--;
		path = nextSibling[path];
	}
	return isOutermost;
}

// A slice is a time interval, and owns the sums from `first` up to `last`.
function readSlices(sliceCount, sumCount) {
	const next = numbersIn('slices');
	const slices = [];
	const sums = {
		track: new Int32Array(sumCount),
		path: new Int32Array(sumCount),
		samples: new Float64Array(sumCount),
		weight: new Float64Array(sumCount),
	};
	for (let at = 0, usualWeight = 0; slices.length < sliceCount;) {
		const [offset, length, count] = [next(), next(), next()];
		const start = flagOf(offset) ? -unflagged(offset) : unflagged(offset);
		const end = start + unflagged(length);
		slices.push({ start, end, isWait: flagOf(length) === 1, first: at, last: at + count });
		for (const last = at + count; at < last; at++) {
			sums.track[at] = next();
			sums.path[at] = next();
			const samples = next();
			sums.samples[at] = unflagged(samples);
			sums.weight[at] = flagOf(samples) ? next() : sums.samples[at] * usualWeight;
			usualWeight = Math.floor(sums.weight[at] / sums.samples[at]);
		}
	}
	return { slices, sums };
}

// Makes time start at zero, and returns its end.
function alignSlices(slices) {
	const origin = slices.reduce((least, slice) => Math.min(least, slice.start), 0);
	for (const slice of slices) {
		slice.start -= origin;
		slice.end -= origin;
	}
	return slices.reduce((most, slice) => Math.max(most, slice.end), 0);
}

// A track is one event in one thread. A side is one recording: a diff has the old and the new.
export function readProfile() {
	const names = JSON.parse(byId('names').textContent);
	const { slices, sums } = readSlices(names.sliceCount, names.sumCount);
	const labels = names.labels.map(([name, module, kind, isInlined]) =>
		({ name, module: names.modules[module], kind, isInlined }));
	const tracks = names.sides.flatMap(({ strands: own }, side) =>
		own.map((track) => ({ ...track, side, weight: 0 })));
	sums.track.forEach((track, at) => { tracks[track].weight += sums.weight[at]; });
	return {
		sides: names.sides,
		isDiff: names.sides.length > 1,
		events: names.events,
		paths: readPaths(names.pathCount, labels.length),
		duration: alignSlices(slices),
		labels, tracks, slices, sums,
	};
}
