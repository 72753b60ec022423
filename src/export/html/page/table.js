// The table of top functions.
import { numbersOf } from './address.js';
import { byId, element, memoized } from './dom.js';
import { ALL } from './profile.js';
import { compared, placeOf, shortNameOf, showAmount, showChange, showShare } from './words.js';

const MAX_ROWS = 100;
const LONG_NAME = 40;

// A column has a heading, a size by which to sort a function, and the properties of its cell.
function plainColumns([{ self, total, inlined }], { event, whole }, functions) {
	const share = (weight) => ({ text: showShare(weight, whole), title: showAmount(weight, event) });
	const inlinedShare = (fn) => ({
		text: `(${showShare(inlined[fn], whole)})`,
		className: 'inlined',
		title: `${showAmount(inlined[fn], event)}, counted as self time of the functions that it is inlined into`,
	});
	const selfShare = (fn) => (functions[fn].isInlined && !self[fn] ? inlinedShare(fn) : share(self[fn]));
	return [
		{ heading: 'Self', size: (fn) => self[fn], cell: selfShare },
		{ heading: 'Total', size: (fn) => total[fn], cell: (fn) => share(total[fn]) },
	];
}

function diffColumns(measures, tally) {
	const compare = (part, fn) => compared(measures.map((measure) => measure[part][fn]), tally);
	const amount = (heading, when) => ({
		heading,
		size: (fn) => compare('self', fn)[when],
		cell: (fn) => ({ text: showAmount(compare('self', fn)[when], tally.event) }),
	});
	const change = (heading, part) => ({
		heading,
		size: (fn) => Math.abs(measures[0][part][fn] - measures[1][part][fn]),
		cell(fn) {
			const { change: by, isNoise } = compare(part, fn);
			const text = by ? `${showChange(by, tally.event)}${isNoise ? ' ~' : ''}` : '0';
			return { text, className: isNoise ? 'noise' : by > 0 ? 'grew' : 'shrank' };
		},
	});
	return [
		change('Δ self', 'self'), change('Δ total', 'total'), amount('Old self', 'before'), amount('New self', 'after'),
	];
}

// The largest, in order. Sorting bare numbers first is much quicker than sorting all functions.
function topFunctions(functions, size) {
	const sizes = Float64Array.from(functions, size);
	const least = sizes.slice().sort().at(-MAX_ROWS) ?? 0;
	const larger = functions.filter((_, at) => sizes[at] > least).sort((a, b) => size(b) - size(a));
	return larger.concat(functions.filter((_, at) => sizes[at] === least)).slice(0, MAX_ROWS);
}

export function barCell(share, ...children) {
	const cell = element('td', ...children);
	cell.style.setProperty('--share', `${100 * share}%`);
	return cell;
}

export class FunctionTable {
	#table = byId('functions');
	#list = memoized((...given) => this.#fill(...given));

	constructor(profile, { onPick, onSort }) {
		Object.assign(this, { profile, onSort });
		const body = this.#table.tBodies[0];
		const pick = ({ target }) => onPick(Number(target.closest('tr').dataset.fn));
		body.addEventListener('click', pick);
		body.addEventListener('keydown', (event) => {
			const row = event.target;
			if (event.key === 'Enter') pick(event);
			else if (event.key === 'ArrowDown') row.nextElementSibling?.focus();
			else if (event.key === 'ArrowUp') row.previousElementSibling?.focus();
			else return;
			event.preventDefault();
		});
	}

	// A search narrows it to the functions that match.
	show({ byFunction, tally, marks, picked, state }) {
		const focusedFunction = document.activeElement?.dataset.fn;
		this.#list(byFunction(), tally, marks, state.sort);
		for (const row of this.#table.tBodies[0].rows) {
			row.ariaCurrent = Number(row.dataset.fn) === picked;
			if (row.dataset.fn === focusedFunction) row.focus();
		}
	}

	#fill(measures, tally, marks, sort) {
		const { functions } = this.profile;
		const columns = tally.isComparison ? diffColumns(measures, tally) : plainColumns(measures, tally, functions);
		const sortedBy = numbersOf(sort, columns.length)[0] ?? 0;
		const { size } = columns[sortedBy];
		const isPresent = (fn) => measures.some(({ self, total }) => self[fn] || total[fn]);
		const isListed = (fn) => fn !== ALL && (!marks || marks[fn]) && isPresent(fn);
		const listed = topFunctions([...functions.keys()].filter(isListed), size);
		const rows = listed.map((fn) => this.#makeRow(columns, fn, size(fn) / size(listed[0]) || 0));
		if (rows.length) rows[0].tabIndex = 0;
		this.#table.parentElement.classList.toggle('wide', Boolean(tally.isComparison));
		this.#table.tBodies[0].replaceChildren(...rows);
		this.#showHeadings(columns, sortedBy);
	}

	// The buttons are kept if they can be, so that they keep the focus.
	#showHeadings(columns, sortedBy) {
		const [row] = this.#table.tHead.rows;
		if (row.cells.length !== columns.length + 1) {
			row.replaceChildren(...columns.map(({ heading }, at) => {
				const button = element('button', heading);
				button.addEventListener('click', () => this.onSort(at));
				return element('th', button);
			}), element('th', 'Function'));
		}
		[...row.cells].forEach((cell, at) => { cell.ariaSort = at === sortedBy ? 'descending' : null; });
	}

	#makeRow(columns, fn, share) {
		const it = this.profile.functions[fn];
		const cells = columns.map((column) => {
			const { text, ...properties } = column.cell(fn);
			return Object.assign(element('td', text), properties);
		});
		const name = it.name.length > LONG_NAME ? shortNameOf(it) : it.name;
		const last = barCell(share, name, element('small', placeOf(it)));
		const row = element('tr', ...cells, Object.assign(last, { title: it.name }));
		row.dataset.fn = fn;
		row.tabIndex = -1;
		return row;
	}
}
