// Formats numbers and boxes as text.
import { isNoise } from './tally.js';
import { ROOT_LABEL } from './tree.js';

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

// A diff's amounts, which start with the side that is drawn, as named fields.
export function compared([drawn, other, variance], side) {
	const [before, after] = side ? [other, drawn] : [drawn, other];
	return { before, after, change: after - before, isNoise: isNoise(after - before, variance) };
}

function showComparison(amounts, { event, side }) {
	const { before, after, change, isNoise: isDoubtful } = compared(amounts, side);
	const growth = before ? `${change < 0 ? '−' : '+'}${showShare(Math.abs(change), before)}` : 'new';
	return [
		`${showAmount(before, event)} → ${showAmount(after, event)}`,
		change ? `${showChange(change, event)} (${growth})${isDoubtful ? ', within noise' : ''}` : 'no change',
	];
}

export const nameOf = (box, { labels }) => (box.label === ROOT_LABEL ? 'all' : labels[box.label].name);

// An innermost list of template arguments. What follows "operator" is not a bracket.
const TEMPLATE_ARGUMENTS = /(?<=[\w)\]=]|[<>] )(?<!operator)<[^<>]*>/g;
const MAX_NESTING = 64;

// In C++ and Rust, the part of a long name that distinguishes it comes after the arguments.
export function shortNameOf(label) {
	if (label.shortName !== undefined) return label.shortName;
	let [longer, name] = ['', label.name];
	for (let level = 0; level < MAX_NESTING && name !== longer; level++) {
		[longer, name] = [name, name.replace(TEMPLATE_ARGUMENTS, '\0')];
	}
	return label.shortName = name.replaceAll('\0', '<…>');
}

export const placeOf = ({ kind, module, isInlined }) =>
	(kind === 'mark' ? '' : module + (isInlined ? ', inlined' : ''));

// Its name, its binary, and then its numbers. The second may be empty.
export function describeBox(box, profile, choice) {
	const whole = box.tree.root.weight;
	const part = (weight) => `${showAmount(weight, choice.event)} (${showShare(weight, whole)})`;
	const self = box.tree.selfWeight(box);
	return [
		nameOf(box, profile),
		box.label === ROOT_LABEL ? '' : placeOf(profile.labels[box.label]),
		...(profile.isDiff ? showComparison(box.amounts, choice)
			: [`total ${part(box.weight)}`, ...(self ? [`self ${part(self)}`] : [])]),
	];
}
