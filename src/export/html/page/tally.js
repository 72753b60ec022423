// Adds up the samples that are chosen. A tally has one or three measures, each a number for each row.
// The first is the weight that is drawn. In a comparison, the other side's weight and the variance of
// the difference follow. With waits, the parts of the weight that are runnable and blocked do.

// As in diff.c: a change is noise within this many standard errors.
const NOISE_ERRORS = 3;

export const isNoise = (change, variance) => Math.abs(change) <= NOISE_ERRORS * Math.sqrt(variance);

// A range is a first slice and an end. `isChosen` is by series. A wait is measured, not sampled, so
// it adds nothing to the variance.
function weighRows({ rows, series, sums, waits, timeline }, isChosen, range, { scale = 1, variance = null } = {}) {
	const [first, end] = range ?? [0, timeline.length];
	const weight = new Float64Array(rows.count);
	const isSampled = Uint8Array.from(series, ({ state }) => variance !== null && state === 'running');
	let samples = 0;
	let whole = 0;
	for (let at = 0; at < sums.row.length; at++) {
		const row = sums.row[at];
		const taken = isChosen[rows.series[row]] & (sums.slice[at] >= first) & (sums.slice[at] < end);
		const part = taken * sums.weight[at] * scale;
		weight[row] += part;
		whole += part;
		samples += taken * sums.samples[at];
		if (isSampled[rows.series[row]]) variance[row] += part * scale * (sums.weight[at] / sums.samples[at] - 1);
	}
	const [since, until] = [first * timeline.width, end * timeline.width];
	for (let at = 0; at < waits.count; at++) {
		const part = Math.min(waits.end[at], until) - Math.max(waits.start[at], since);
		if (part <= 0 || !isChosen[rows.series[waits.row[at]]]) continue;
		weight[waits.row[at]] += part * scale;
		whole += part * scale;
		samples++;
	}
	return { weight, samples, whole };
}

const inState = ({ rows, series }, values, state) =>
	values.map((value, row) => (series[rows.series[row]].state === state ? value : 0));

export function tallyOne(profile, event, isChosen, range) {
	const { weight, samples, whole } = weighRows(profile, isChosen, range);
	const hasStates = Boolean(event) && event.timeKind !== 'cpu';
	const parts = hasStates ? ['runnable', 'blocked'].map((state) => inState(profile, weight, state)) : [];
	return { event, samples, whole, hasStates, measures: [weight, ...parts] };
}

// Each side has `isChosen`, a range and a scale.
export function tallyTwo(profile, event, sides, drawsOld) {
	const variance = new Float64Array(profile.rows.count);
	const [before, after] = sides.map(({ isChosen, range, scale }) =>
		weighRows(profile, isChosen, range, { scale, variance }));
	const [own, other] = drawsOld ? [before, after] : [after, before];
	return {
		event, drawsOld, isComparison: true,
		samples: own.samples + other.samples, whole: own.whole, measures: [own.weight, other.weight, variance],
	};
}

// Element n is the sum of the values at the first n places.
export function runningSums(values, places) {
	const count = places?.length ?? values.length;
	const sums = new Float64Array(count + 1);
	for (let at = 0; at < count; at++) sums[at + 1] = sums[at] + values[places ? places[at] : at];
	return sums;
}

function addUp(count, indexByRow, values) {
	const sums = new Float64Array(count);
	for (let row = 0; row < values.length; row++) sums[indexByRow[row]] += values[row];
	return sums;
}

// Nothing may follow this loop: an engine would drop its compiled code on first getting there.
function addTotals(totals, { end, firstRow, endRow, countedAs }, isClosed, sums) {
	for (let stack = 1; stack < countedAs.length; stack++) {
		const fn = countedAs[stack];
		totals[fn] += sums[endRow[stack]] - sums[firstRow[stack]];
		if (isClosed[fn]) stack = end[stack] - 1;
	}
}

// The weight of the rows that have a frame.
export function weighFound(stackByRow, weights) {
	let sum = 0;
	for (let row = 0; row < weights.length; row++) sum += stackByRow[row] ? weights[row] : 0;
	return sum;
}

function tallyTotals({ functions, stacks }, isClosed, values) {
	const totals = new Float64Array(functions.length);
	addTotals(totals, stacks, isClosed, runningSums(values));
	return totals;
}

// For each measure, each function's self time, its total, and its own time while inlined.
export function tallyFunctions(profile, frames, tally) {
	const { length } = profile.functions;
	const { isClosed, shownAs } = frames;
	const measures = tally.measures.slice(0, tally.isComparison ? 3 : 1);
	const findTotals = () => measures.map((values) => tallyTotals(profile, isClosed, values));
	// They take a visit to every stack, and only a closed function changes them.
	const totals = isClosed.includes(1) ? findTotals() : tally.totals ??= findTotals();
	const libraries = frames.libraries.map((fn) => [fn, frames.findFunction(fn)]);
	return measures.map((values, measure) => {
		const total = totals[measure].map((sum, fn) => (shownAs[fn] === fn ? sum : 0));
		for (const [fn, stackByRow] of libraries) total[fn] = weighFound(stackByRow, values);
		return {
			self: addUp(length, frames.selfFunction, values),
			inlined: tally.isComparison ? null : addUp(length, frames.leafFunction, values),
			total,
		};
	});
}

// For each lane, its weight in each bin of `perBin` slices. A series is in no lane if it has -1.
export function tallyOverTime({ rows, sums, waits, timeline }, laneBySeries, laneCount, perBin) {
	const [binCount, binWidth] = [Math.ceil(timeline.length / perBin), timeline.width * perBin];
	const newLanes = () => Array.from({ length: laneCount }, () => new Float64Array(binCount + 1));
	// How many more waits cover each bin whole than the one before.
	const [lanes, steps] = [newLanes(), newLanes()];
	for (let at = 0; at < sums.row.length; at++) {
		const lane = laneBySeries[rows.series[sums.row[at]]];
		if (lane >= 0) lanes[lane][sums.slice[at] / perBin | 0] += sums.weight[at];
	}
	for (let at = 0; at < waits.count; at++) {
		const lane = laneBySeries[rows.series[waits.row[at]]];
		if (lane < 0) continue;
		for (const [time, sign] of [[waits.start[at], 1], [waits.end[at], -1]]) {
			const bin = Math.floor(time / binWidth);
			steps[lane][bin] += sign;
			lanes[lane][bin] -= sign * (time - bin * binWidth);
		}
	}
	return lanes.map((weights, lane) => {
		let covering = 0;
		return weights.slice(0, binCount).map((weight, bin) => weight + (covering += steps[lane][bin]) * binWidth);
	});
}

// Each series' weight in the whole recording.
export function weighSeries(profile) {
	if (profile.seriesWeights) return profile.seriesWeights;
	const { weight } = weighRows(profile, Uint8Array.from(profile.series, () => 1), null);
	return profile.seriesWeights = addUp(profile.series.length, profile.rows.series, weight);
}
