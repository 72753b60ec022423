// The table of top functions.
import { byId, element } from './dom.js';
import { tallyFunctions } from './tally.js';
import { compared, placeOf, shortNameOf, showAmount, showChange, showShare } from './words.js';

const MAX_ROWS = 100;
const LONG_NAME = 40;

// A column has a heading, a size by which to sort a label, and the text and class of its cell.
function plainColumns([weights], whole, { event }) {
	return [['Self', weights.self], ['Total', weights.total]].map(([heading, values]) => ({
		heading,
		size: (label) => values[label],
		cell: (label) => ({ text: showShare(values[label], whole), title: showAmount(values[label], event) }),
	}));
}

function diffColumns(measures, { event, side }) {
	const compare = (part, label) => compared(measures.map((measure) => measure[part][label]), side);
	const amount = (heading, when) => ({
		heading,
		size: (label) => compare('self', label)[when],
		cell: (label) => ({ text: showAmount(compare('self', label)[when], event) }),
	});
	const change = (heading, part) => ({
		heading,
		size: (label) => Math.abs(measures[0][part][label] - measures[1][part][label]),
		cell(label) {
			const { change: by, isNoise } = compare(part, label);
			const text = by ? `${showChange(by, event)}${isNoise ? ' ~' : ''}` : '0';
			return { text, className: isNoise ? 'noise' : by > 0 ? 'grew' : 'shrank' };
		},
	});
	return [change('Δ self', 'self'), change('Δ total', 'total'), amount('New self', 'after')];
}

// The largest, in order. Sorting bare numbers first is much quicker than sorting all labels.
function topLabels(labels, size) {
	const sizes = Float64Array.from(labels, size);
	const least = sizes.slice().sort().at(-MAX_ROWS) ?? 0;
	const larger = labels.filter((_, at) => sizes[at] > least).sort((a, b) => size(b) - size(a));
	return larger.concat(labels.filter((_, at) => sizes[at] === least)).slice(0, MAX_ROWS);
}

export class FunctionTable {
	#table = byId('functions');
	#sortedBy = 0;

	constructor(profile, choice, onPick) {
		Object.assign(this, { profile, choice });
		const body = this.#table.tBodies[0];
		const pick = ({ target }) => onPick(Number(target.closest('tr').dataset.label));
		this.#table.parentElement.classList.toggle('wide', profile.isDiff);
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

	count(measures) {
		const byLabel = tallyFunctions(this.profile, measures);
		const other = byLabel[1] ?? byLabel[0];
		this.present = [];
		byLabel[0].total.forEach((weight, label) => {
			if (weight || other.total[label]) this.present.push(label);
		});
		this.columns = this.profile.isDiff ? diffColumns(byLabel, this.choice)
			: plainColumns(byLabel, measures[0].total[0], this.choice);
		if (!this.#table.tHead.rows[0].cells.length) this.#makeHeadings();
	}

	// Lists only the labels that are marked, unless `marks` is null.
	list(marks) {
		this.marks = marks;
		const { size } = this.columns[this.#sortedBy];
		const labels = topLabels(marks ? this.present.filter((label) => marks[label]) : this.present, size);
		const rows = labels.map((label) => this.#makeRow(label, size(label) / size(labels[0]) || 0));
		if (rows.length) rows[0].tabIndex = 0;
		this.#table.tBodies[0].replaceChildren(...rows);
		[...this.#table.tHead.rows[0].cells].forEach((cell, at) => {
			cell.ariaSort = at === this.#sortedBy ? 'descending' : null;
		});
	}

	highlight(label) {
		for (const row of this.#table.tBodies[0].rows) row.ariaCurrent = Number(row.dataset.label) === label;
	}

	#makeHeadings() {
		const headings = this.columns.map(({ heading }, at) => {
			const button = element('button', heading);
			button.addEventListener('click', () => {
				this.#sortedBy = at;
				this.list(this.marks);
			});
			return element('th', button);
		});
		this.#table.tHead.rows[0].append(...headings, element('th', 'Function'));
	}

	#makeRow(label, share) {
		const { name } = this.profile.labels[label];
		const cells = this.columns.map((column) => {
			const { text, ...properties } = column.cell(label);
			return Object.assign(element('td', text), properties);
		});
		const shown = name.length > LONG_NAME ? shortNameOf(this.profile.labels[label]) : name;
		const last = element('td', shown, element('small', placeOf(this.profile.labels[label])));
		last.title = name;
		last.style.setProperty('--share', `${100 * share}%`);
		const row = element('tr', ...cells, last);
		row.dataset.label = label;
		row.tabIndex = -1;
		return row;
	}
}
