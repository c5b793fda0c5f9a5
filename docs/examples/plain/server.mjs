// A host application: it serves the page under a strict policy, and mints tokens for it.
import { createHmac } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";

const defaultURL = "http://127.0.0.1:10200";
const { PORT = "8080", ROLLCALL_URL = defaultURL, ROLLCALL_READ_TOKEN = "" } = process.env;
const { origin } = new URL(ROLLCALL_URL);
const policy = `default-src 'none'; script-src 'self' ${origin}; connect-src 'self' ${origin} ${origin.replace("http", "ws")}`;

/** A JWT that can read for five minutes. */
function mint() {
  const claims = [{ alg: "HS256", typ: "JWT" }, { exp: Math.floor(Date.now() / 1000) + 300 }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${claims}.${createHmac("sha256", ROLLCALL_READ_TOKEN).update(claims).digest("base64url")}`;
}

const page = (await readFile(new URL("index.html", import.meta.url), "utf8")).replace(defaultURL, ROLLCALL_URL);
const script = await readFile(new URL("app.js", import.meta.url));

const server = createServer((request, response) => {
  response.setHeader("Content-Security-Policy", policy);
  if (request.url === "/") response.setHeader("Content-Type", "text/html").end(page);
  else if (request.url === "/app.js") response.setHeader("Content-Type", "text/javascript").end(script);
  // A real application checks its own login here.
  else if (request.url === "/rollcall-token") response.setHeader("Cache-Control", "no-store").end(mint());
  else response.writeHead(404).end();
});
server.listen(Number(PORT), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}`);
});
