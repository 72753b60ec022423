// Usage: node trace_processor.cjs DIRECTORY <REQUESTS >REPLIES
// Runs the web worker of Perfetto's UI, whose messages are the trace processor's RPC stream.
const fs = require('fs');
const vm = require('vm');

const wasm = fs.readFileSync(`${process.argv[2]}/trace_processor.wasm`);
Object.assign(globalThis, {
	self: globalThis,
	location: { href: 'worker' },
	importScripts() {},
	fetch: async () => new Response(wasm, { headers: { 'content-type': 'application/wasm' } }),
	XMLHttpRequest: class { open() {} send() { this.response = wasm; } },
});
console.log = console.debug = console.error;
vm.runInThisContext(fs.readFileSync(`${process.argv[2]}/engine_bundle.js`, 'utf8'));

const port = {
	postMessage: (reply) => process.stdout.write(Buffer.from(reply)),
	// The worker sets this once it is ready.
	set onmessage(receive) {
		setImmediate(receive, { data: new Uint8Array(fs.readFileSync(0)) });
	},
};
self.onmessage({ data: port });
