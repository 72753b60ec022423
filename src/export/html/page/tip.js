// The tooltip, which all the canvases share.
import { byId, element } from './dom.js';

export function hideTip() {
	byId('tip').hidden = true;
}

export function showTip({ clientX, clientY }, lines) {
	const tip = byId('tip');
	tip.hidden = false;
	tip.replaceChildren(...lines.map((line) => element('p', line)));
	const left = Math.min(clientX + 12, innerWidth - tip.offsetWidth - 4);
	const fitsBelow = clientY + 18 + tip.offsetHeight < innerHeight;
	tip.style.translate = `${left}px ${clientY + (fitsBelow ? 18 : -8 - tip.offsetHeight)}px`;
}
