// node site.js PORT [WORKERS]   /block/MS blocks the event loop, /timer/MS does not. With TLS=FOLDER it serves HTTPS.
const cluster = require('cluster');
const fs = require('fs');
const [port, workers] = process.argv.slice(2).map(Number);
const cell = new Int32Array(new SharedArrayBuffer(4));

function answer(request, response) {
  const [, how, ms] = request.url.split('/');
  if (how === 'timer') return setTimeout(() => response.end('ok\n'), Number(ms));
  if (how === 'block') Atomics.wait(cell, 0, 0, Number(ms));
  response.end('ok\n');
}

if (workers && cluster.isPrimary) {
  let ready = 0;
  for (let i = 0; i < workers; i++) cluster.fork();
  cluster.on('listening', () => ++ready === workers && fs.writeFileSync('/tmp/cluster.ready', ''));
} else if (process.env.TLS) {
  const read = (name) => fs.readFileSync(`${process.env.TLS}/${name}.pem`);
  require('https').createServer({ key: read('key'), cert: read('cert') }, answer).listen(port, '127.0.0.1');
} else {
  require('http').createServer(answer).listen(port, '127.0.0.1');
}
