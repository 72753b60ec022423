// Adds up the samples that are chosen. A choice is an event, a thread predicate, a range of time or
// null, and the side whose weights give the widths.

// As in diff.c: a change is noise within this many standard errors.
const NOISE_ERRORS = 3;

export const isNoise = (change, variance) => Math.abs(change) <= NOISE_ERRORS * Math.sqrt(variance);

export const hasEvent = (track, event) => track.event === event?.bySide[track.side];

const chosenTracks = (profile, { event, hasThread }) =>
	Uint8Array.from(profile.tracks, (track) => hasEvent(track, event) && hasThread(track));

// How much of the slice lies in the range, from 0 to 1.
function partWithin({ start, end, isWait }, range) {
	if (!range) return 1;
	if (isWait) return Math.max(0, Math.min(end, range.end) - Math.max(start, range.start)) / (end - start);
	const middle = (start + end) / 2;
	return Number(middle >= range.start && middle <= range.end);
}

// A measure has two numbers for each path: its own, and that with all its callees. A diff has three
// measures: the weight, the other side's weight, and the variance of their difference.
export const newMeasures = ({ isDiff, paths: { count } }) =>
	Array.from({ length: isDiff ? 3 : 1 }, () => ({ self: new Float64Array(count), total: new Float64Array(count) }));

function addCallees({ parent }, { self, total }) {
	total.set(self);
	for (let path = total.length - 1; path > 0; path--) total[parent[path]] += total[path];
}

// Recomputes the measures, and returns the number of samples.
export function tally(profile, choice, measures) {
	const { track, path, weight, samples } = profile.sums;
	const isChosen = chosenTracks(profile, choice);
	const [own, other, variance] = measures.map(({ self }) => self.fill(0));
	const isOwn = Uint8Array.from(profile.tracks, ({ side }) => side === choice.side);
	let sampleCount = 0;
	for (const slice of profile.slices) {
		const part = partWithin(slice, choice.range);
		const isSampled = profile.isDiff && !slice.isWait;
		for (let at = slice.first, last = part ? slice.last : at; at < last; at++) {
			if (!isChosen[track[at]]) continue;
			(isOwn[track[at]] ? own : other)[path[at]] += weight[at] * part;
			if (isSampled) variance[path[at]] += weight[at] * (weight[at] / samples[at] - 1);
			sampleCount += samples[at];
		}
	}
	for (const measure of measures) addCallees(profile.paths, measure);
	return sampleCount;
}

// The same measures, with a number for each label.
export function tallyFunctions({ paths, labels }, measures) {
	return measures.map((measure) => {
		const self = new Float64Array(labels.length);
		const total = new Float64Array(labels.length);
		for (let path = 1; path < paths.count; path++) {
			self[paths.label[path]] += measure.self[path];
			if (paths.isOutermost[path]) total[paths.label[path]] += measure.total[path];
		}
		return { self, total };
	});
}

// The weight in each of a number of equal intervals of the whole recording.
export function tallyOverTime(profile, choice, count) {
	const { track, weight } = profile.sums;
	const isChosen = chosenTracks(profile, choice);
	const bins = new Float64Array(count);
	const scale = count / (profile.duration + 1);
	for (const slice of profile.slices) {
		let sum = 0;
		for (let at = slice.first; at < slice.last; at++) sum += isChosen[track[at]] * weight[at];
		const [from, to] = [slice.start * scale, (slice.end + 1) * scale];
		for (let bin = Math.floor(from); sum && bin < Math.min(to, count); bin++) {
			bins[bin] += sum * (Math.min(to, bin + 1) - Math.max(from, bin)) / (to - from);
		}
	}
	return bins;
}
