// Usage: node chdb_server.cjs DIRECTORY PORT
// Puts ClickHouse's HTTP interface, as far as perfreel uses it, in front of chdb, which is a current
// ClickHouse as a library. DIRECTORY has its config.xml.
const fs = require('fs');
const http = require('http');
const zlib = require('zlib');
const { Session } = require('chdb');

const [home, port] = process.argv.slice(2);
const session = new Session(`${home}/data`, { connectionArgs: [`--config-file=${home}/config.xml`] });

// The other parameters are settings, so one that the engine no longer knows fails the request.
async function answer(request, body) {
	const { query, default_format: format = 'TabSeparated', wait_end_of_query: _, ...settings } =
		Object.fromEntries(new URL(request.url, 'http://localhost').searchParams);
	let sql = body.toString();

	if (query) {
		fs.writeFileSync(`${home}/rows`, zlib.gunzipSync(body));
		sql = query.replace(' FORMAT ', ` FROM INFILE '${home}/rows' FORMAT `);
	}
	for (const [name, value] of Object.entries(settings))
		session.query(`SET ${name} = '${value}'`);
	return (await session.queryAsync(sql, { format })).bytes();
}

let queue = Promise.resolve();

http.createServer(async (request, response) => {
	const body = Buffer.concat(await request.toArray());

	queue = queue.then(() => answer(request, body)).then(
		(rows) => response.end(rows),
		(error) => response.writeHead(500).end(error.message.replace(/^.*?(?=Code: )/s, '')));
}).listen(port, '127.0.0.1');
