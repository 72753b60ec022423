// Formats numbers and boxes as text.
import { isNoise } from './tally.js';

const WHOLE_NUMBERS = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

export const showCount = (count) => WHOLE_NUMBERS.format(count);
export const showCounted = (count, noun) => `${showCount(count)} ${noun}${count === 1 ? '' : 's'}`;
export const showShare = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;

export function showTime(ns) {
	const [size, unit] = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']].find(([least]) => ns >= least) ?? [1, 'ns'];
	return ns ? `${Number((ns / size).toPrecision(4))} ${unit}` : '0';
}

export const showAmount = (amount, event) => (event?.isTime ? showTime(amount) : showCount(amount));
export const showChange = (change, event) => (change < 0 ? '−' : '+') + showAmount(Math.abs(change), event);

// A comparison's amounts, which start with the side that is drawn, as named fields.
export function compared([drawn, other, variance], { drawsOld }) {
	const [before, after] = drawsOld ? [drawn, other] : [other, drawn];
	return { before, after, change: after - before, isNoise: isNoise(after - before, variance) };
}

function showComparison(amounts, tally) {
	const { event } = tally;
	const { before, after, change, isNoise: isDoubtful } = compared(amounts, tally);
	const share = `${change < 0 ? '−' : '+'}${showShare(Math.abs(change), before)}`;
	const growth = !before ? 'new' : !after ? 'gone' : share;
	return [
		`${showAmount(before, event)} → ${showAmount(after, event)}`,
		change ? `${showChange(change, event)} (${growth})${isDoubtful ? ', within noise' : ''}` : 'no change',
	];
}

// An innermost list of template arguments. What follows "operator" is not a bracket.
const TEMPLATE_ARGUMENTS = /(?<=[\w)\]=]|[<>] )(?<!operator)<[^<>]*>/g;
const MAX_NESTING = 64;

// In C++ and Rust, the part of a long name that distinguishes it comes after the arguments.
export function shortNameOf(it) {
	if (it.shortName !== undefined) return it.shortName;
	let [longer, name] = ['', it.name];
	for (let level = 0; level < MAX_NESTING && name !== longer; level++) {
		[longer, name] = [name, name.replace(TEMPLATE_ARGUMENTS, '\0')];
	}
	return it.shortName = name.replaceAll('\0', '<…>');
}

export const placeOf = ({ kind, dso, isInlined }) => (kind === 'mark' ? '' : dso + (isInlined ? ', inlined' : ''));

// A name, a library, and then numbers. The second may be empty. `self` gives the self time.
function describe(it, tally, amounts, self) {
	if (tally.isComparison) return [it.name, placeOf(it), ...showComparison(amounts, tally)];
	const [total, runnable, blocked] = amounts;
	const parts = [[it.isInlined ? 'inlined' : 'self', self()], ['runnable', runnable], ['blocked', blocked]];
	return [it.name, placeOf(it), ...[['total', total], ...parts.filter(([, weight]) => weight > 0)].map(
		([name, weight]) => `${name} ${showAmount(weight, tally.event)} (${showShare(weight, tally.whole)})`)];
}

export function describeBox(box) {
	const { tree } = box;
	return describe(tree.profile.functions[box.fn], tree.tally, box.amounts, () => tree.selfWeight(box));
}

export function describeFunction({ profile, tally, byFunction }, fn) {
	const [it, measures] = [profile.functions[fn], byFunction()];
	return describe(it, tally, measures.map(({ total }) => total[fn]),
		() => measures[0][it.isInlined ? 'inlined' : 'self'][fn]);
}
