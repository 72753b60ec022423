// Small helpers for elements. Names from a recording reach the page only as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, ...children) {
	const made = document.createElement(tag);
	made.append(...children);
	return made;
}

// Clears the canvas, and returns a context that draws in CSS pixels, sharp on any screen.
export function freshContext(canvas) {
	const scale = devicePixelRatio;
	const width = Math.round(canvas.clientWidth * scale);
	const height = Math.round(canvas.clientHeight * scale);
	if (canvas.width !== width || canvas.height !== height) {
		canvas.width = width;
		canvas.height = height;
	}
	const context = canvas.getContext('2d');
	context.setTransform(scale, 0, 0, scale, 0, 0);
	context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
	return context;
}

// A function that may be called often, and does its work once before the next frame.
export function oncePerFrame(work) {
	let isDue = false;
	return () => {
		if (isDue) return;
		isDue = true;
		requestAnimationFrame(() => {
			isDue = false;
			work();
		});
	};
}

// Keeps the last result, for as long as the arguments stay the same.
export function memoized(make) {
	let [lastArguments, result] = [null, null];
	return (...given) => {
		if (!lastArguments?.every((argument, at) => argument === given[at])) result = make(...given);
		lastArguments = given;
		return result;
	};
}

export const listen = (id, type, action) => byId(id).addEventListener(type, action);
