// Right result: with --perf-basic-prof or --perf-prof, most samples are in JS:*churn.
function churn(seed) {
	for (let i = 0; i < 100000; i++) seed = (seed * 31 + i) | 0;
	return seed;
}

function drive() {
	const end = Date.now() + 300;
	let seed = 1;
	for (let round = 0; round < 300 || Date.now() < end; round++) seed = churn(seed);
	return seed;
}

drive();
