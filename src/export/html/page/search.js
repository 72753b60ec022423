// Finds functions by name.

function patternOf(text) {
	try {
		return new RegExp(text, 'i');
	} catch {
		return null;
	}
}

// Marks each label that matches. Names are full of brackets and stars, so the text is a regular
// expression only if no name contains it literally.
export function matchLabels(labels, text) {
	const lowerText = text.toLowerCase();
	const marks = Uint8Array.from(labels, (label) =>
		(label.lowerName ??= label.name.toLowerCase()).includes(lowerText));
	const pattern = !marks.includes(1) && patternOf(text);
	return pattern ? Uint8Array.from(labels, (label) => pattern.test(label.name)) : marks;
}

export const matchOneLabel = (labels, wanted) => Uint8Array.from(labels, (_, label) => label === wanted);

// The weight of the stacks that contain a match. Each counts once, however many it has.
export function matchedWeight({ count, parent, label }, marks, { self }) {
	const holdsMatch = new Uint8Array(count);
	let weight = 0;
	for (let path = 1; path < count; path++) {
		holdsMatch[path] = marks[label[path]] | holdsMatch[parent[path]];
		weight += holdsMatch[path] * self[path];
	}
	return weight;
}
