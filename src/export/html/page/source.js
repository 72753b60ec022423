// A function's source lines, with their shares.
import { byId, element, memoized } from './dom.js';
import { barCell } from './table.js';
import { runningSums } from './tally.js';
import { showShare } from './words.js';

// As in source.c.
const CONTEXT_LINES = 6;

// Maps each file to its lines' self and total weights. A line's total has each sample once.
function tallyLines({ stacks: { count, site, end, firstRow, endRow }, sites, rows, functions }, fn, weights) {
	const sums = runningSums(weights);
	const bySite = sites.map(([own]) => own + 1 === fn && { self: 0, total: 0, countedUntil: 0 });
	for (let stack = 1; stack < count; stack++) {
		const line = bySite[site[stack]];
		if (!line || stack < line.countedUntil) continue;
		line.total += sums[endRow[stack]] - sums[firstRow[stack]];
		line.countedUntil = end[stack];
	}
	(functions[fn].isInlined ? rows.stack : rows.selfStack).forEach((stack, row) => {
		if (stack && bySite[site[stack]]) bySite[site[stack]].self += weights[row];
	});
	const byFile = new Map();
	sites.forEach(([, file, line], at) => {
		if (file && bySite[at].total) byFile.set(file, (byFile.get(file) ?? new Map()).set(line, bySite[at]));
	});
	return { byFile, whole: sums.at(-1) };
}

function makeListing({ path, isFound, isNewer, lines }, weightsByLine, whole) {
	const sampled = [...weightsByLine.keys()];
	const near = lines.filter(([line]) => sampled.some((other) => Math.abs(other - line) <= CONTEXT_LINES));
	const texts = new Map([...sampled.map((line) => [line, '']), ...near]);
	const most = Math.max(...[...weightsByLine.values()].map(({ total }) => total));
	const rows = [...texts.keys()].sort((a, b) => a - b).flatMap((line, at) => {
		const { self = 0, total = 0 } = weightsByLine.get(line) ?? {};
		const shares = [self, total].map((weight) => element('td', weight ? showShare(weight, whole) : ''));
		const row = element('tr', ...shares,
			Object.assign(element('td', line), { className: 'number' }), barCell(total / most, texts.get(line)));
		row.classList.toggle('hottest', total === most);
		const follows = !at || texts.has(line - 1);
		return follows ? [row] : [element('tr', ...['', '', '⋯', ''].map((text) => element('td', text))), row];
	});
	const caveat = !isFound ? ' (not found)' : isNewer ? ' (changed since the recording, so lines may have moved)' : '';
	const headings = ['Self', 'Total', 'Line', path + caveat].map((heading) => element('th', heading));
	return element('table', element('thead', element('tr', ...headings)), element('tbody', ...rows));
}

export const showSource = memoized((profile, fn, tally) => {
	const pane = byId('source');
	pane.hidden = !profile.files || !fn;
	if (pane.hidden) return;
	const { byFile, whole } = tallyLines(profile, fn, tally.measures[0]);
	pane.replaceChildren(...[...byFile].map(([file, lines]) => makeListing(profile.files[file - 1], lines, whole)));
	if (!byFile.size) pane.append(element('p', 'This function has no source lines here.'));
	const hottest = pane.querySelector('.hottest');
	pane.scrollTop = hottest ? hottest.offsetTop - pane.clientHeight / 2 : 0;
});
