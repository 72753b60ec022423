// Adds up the samples that are chosen. A choice is an event, a test of threads, a range of time or
// null, and the side whose weights give the widths.

// As in diff.c: a change is noise within this many standard errors.
const NOISE_ERRORS = 3;

export const isNoise = (change, variance) => Math.abs(change) <= NOISE_ERRORS * Math.sqrt(variance);

export const hasEvent = (strand, event) => strand.event === event?.bySide[strand.side];

const chosenStrands = (profile, { event, hasThread }) =>
	Uint8Array.from(profile.strands, (strand) => hasEvent(strand, event) && hasThread(strand));

// How much of the slice lies in the range, from 0 to 1.
function partWithin({ start, end, isWait }, range) {
	if (!range) return 1;
	if (isWait) return Math.max(0, Math.min(end, range.end) - Math.max(start, range.start)) / (end - start);
	const middle = (start + end) / 2;
	return Number(middle >= range.start && middle <= range.end);
}

// A measure has a number for each path: its own, and that with all its callees.
function withTotals({ parent }, self) {
	const total = self.slice();
	for (let path = total.length - 1; path > 0; path--) total[parent[path]] += total[path];
	return { self, total };
}

// Gives `measures`: the weight, and for a diff also the other side's weight and the variance.
export function tally(profile, choice) {
	const { strand, path, weight, samples } = profile.sums;
	const isChosen = chosenStrands(profile, choice);
	const measures = Array.from({ length: profile.isDiff ? 3 : 1 },
		() => new Float64Array(profile.paths.count));
	const measureOf = Uint8Array.from(profile.strands, ({ side }) => side !== choice.side);
	const variance = measures[2];
	let sampleCount = 0;
	for (const slice of profile.slices) {
		const part = partWithin(slice, choice.range);
		for (let at = slice.first; part && at < slice.last; at++) {
			if (!isChosen[strand[at]]) continue;
			measures[measureOf[strand[at]]][path[at]] += weight[at] * part;
			if (variance && !slice.isWait) variance[path[at]] += weight[at] * (weight[at] / samples[at] - 1);
			sampleCount += samples[at];
		}
	}
	return { sampleCount, measures: measures.map((self) => withTotals(profile.paths, self)) };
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

// The weight in each of so many equal stretches of the whole recording.
export function tallyOverTime(profile, choice, count) {
	const { strand, weight } = profile.sums;
	const isChosen = chosenStrands(profile, choice);
	const bins = new Float64Array(count);
	const scale = count / (profile.duration + 1);
	for (const slice of profile.slices) {
		let sum = 0;
		for (let at = slice.first; at < slice.last; at++) sum += isChosen[strand[at]] * weight[at];
		const [from, to] = [slice.start * scale, (slice.end + 1) * scale];
		for (let bin = Math.floor(from); sum && bin < Math.min(to, count); bin++) {
			bins[bin] += sum * (Math.min(to, bin + 1) - Math.max(from, bin)) / (to - from);
		}
	}
	return bins;
}
