// Takes HTTP/1 on port 8000, and passes every request on over one HTTP/2 connection: node gateway.js URL
const backEnd = require("http2").connect(process.argv[2]);

require("http").createServer({ keepAliveTimeout: 0, requestTimeout: 0, headersTimeout: 0 }, (request, response) => {
  const parts = [];
  backEnd.request({ ":path": request.url })
    .on("response", (headers) => { response.statusCode = headers[":status"]; })
    .on("data", (part) => parts.push(part))
    .on("end", () => response.end(Buffer.concat(parts)));
}).listen(8000, "0.0.0.0");
