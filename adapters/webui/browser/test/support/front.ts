import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, connect, type Server } from "node:net";
import type { Duplex } from "node:stream";

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/** Joins two streams until either ends. */
export function splice(a: Duplex, b: Duplex): void {
  for (const [from, to] of [[a, b], [b, a]] as const) {
    from.pipe(to);
    from.on("error", () => to.destroy()).on("close", () => to.destroy()).on("end", () => to.end());
  }
}

const mount = "/tools/rollcall";

/** A reverse proxy that mounts a coordinator under a path, at an address that outlives restarts. */
export class Front {
  url = "";
  /** The coordinator's port; without one, every request fails. */
  target?: number;
  /** The open WebSockets: the browser's side, and the coordinator's. */
  sockets = new Map<Duplex, Duplex>();

  #server = createServer((incoming, outgoing) => {
    if (!incoming.url!.startsWith(`${mount}/`)) return void outgoing.writeHead(404).end();
    if (!this.target) return void outgoing.writeHead(502).end();
    const { method, headers } = incoming;
    const options = { host: "127.0.0.1", port: this.target, path: incoming.url!.slice(mount.length), method, headers, agent: false };
    const forwarded = request(options, (answer) => {
      outgoing.writeHead(answer.statusCode!, answer.rawHeaders).flushHeaders();
      answer.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    outgoing.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  }).on("upgrade", (incoming, socket) => {
    if (!this.target) return void socket.destroy();
    const upstream = connect(this.target, "127.0.0.1");
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET ${incoming.url!.slice(mount.length)} HTTP/1.1\r\n${headers.join("")}\r\n`);
    splice(socket, upstream);
    this.sockets.set(socket.on("close", () => this.sockets.delete(socket)), upstream);
  });

  async start(): Promise<void> {
    // A client must never reuse a connection just as it times out.
    this.#server.keepAliveTimeout = 0;
    this.url = `http://127.0.0.1:${await listen(this.#server)}${mount}`;
  }

  /** Refuses new requests, and leaves the sockets open with nothing coming out of them. */
  goSilent(): void {
    this.target = undefined;
    for (const [socket, upstream] of this.sockets) {
      socket.unpipe().resume();
      upstream.unpipe().removeAllListeners().destroy();
    }
  }

  close(): void {
    for (const socket of this.sockets.keys()) socket.destroy();
    this.#server.closeAllConnections();
    this.#server.close();
  }
}
