// Right result: serve;parse;parse...;digest, with 12 levels of parse unless some are inlined.
function digest(seed) {
	const seen = new Map();
	for (let i = 0; i < 500; i++) {
		seed = (Math.imul(seed, 1103515245) + i) | 0;
		seen.set(seed >>> 20, String(seed));
	}
	return seed + seen.size;
}

function parse(seed, depth) {
	return depth === 1 ? digest(seed) : parse(seed + depth, depth - 1) + 1;
}

function serve(seed) {
	return parse(seed, 12);
}

let seed = 1;
for (let round = 0; round < 8000; round++) seed = serve(seed);
