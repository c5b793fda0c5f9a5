import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHmac, randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Front, listen, splice } from "./front.ts";
import { eventually, Process } from "./processes.ts";

export const secret = "browser-test-secret-0123456789abcdef";
export const readToken = "browser-test-read-token-0123456789ab";

export function mint(seconds: number, key = readToken, sub?: string): string {
  const claims = [{ alg: "HS256" }, { exp: Math.ceil(Date.now() / 1000) + seconds, sub }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${claims}.${createHmac("sha256", key).update(claims).digest("base64url")}`;
}

export interface Announcement {
  authority: string;
  hostname?: string;
  version?: string;
  labels?: Record<string, string>;
  extra?: object;
}

/** A real Redis and the real binary, behind a Front. No port is chosen before it is bound. */
export class Rig {
  front = new Front();
  origins: string[] = [];
  lossGrace = "0";
  /** The URL of a database of Backend.AI's, to attach to instead of SQLite. */
  attachTo?: string;

  #binary = process.env.BINARY ?? assert.fail("set BINARY to the path of a built rollcall");
  #folder = "";
  #discovery = "";
  #processes: Process[] = [];
  #redisServer?: Process;
  #coordinator?: Process;
  #port = 0;
  #ids = new Map<string, string>();
  #redisPort = createServer((socket) => splice(socket, connect(this.#redisSocket)));

  get url(): string {
    return this.front.url;
  }

  /** The coordinator's own port. */
  get port(): number {
    return this.#port;
  }

  get folder(): string {
    return this.#folder;
  }

  get #redisSocket(): string {
    return join(this.#folder, "redis.sock");
  }

  /** Starts all but the coordinator, whose allowed origins may depend on `url`. */
  async prepare(): Promise<void> {
    this.#folder = await mkdtemp(join(tmpdir(), "rollcall-"));
    this.#redisServer = this.run("redis-server", ["--port", "0", "--unixsocket", this.#redisSocket, "--save", ""]);
    await this.#redisServer.prints(/ready to accept/i);
    this.#discovery = `redis://127.0.0.1:${await listen(this.#redisPort)}/0`;
    await this.front.start();
  }

  run(command: string, args: string[], env?: Record<string, string>): Process {
    const started = new Process(command, args, env);
    this.#processes.push(started);
    return started;
  }

  /** Starts a coordinator, which browsers reach only after `expose`. */
  async startHidden(database = "rollcall.db"): Promise<void> {
    this.#coordinator = this.run(this.#binary, [
      "coordinator", "--listen", "127.0.0.1:0", "--database", this.attachTo ?? `sqlite:${join(this.#folder, database)}`,
      ...(this.attachTo ? ["--attach", "--backendai-redis", this.#discovery.replace(/0$/, "2")] : []),
      "--discovery", this.#discovery, "--api-secret", secret, "--read-token", readToken, "--loss-grace", this.lossGrace,
      ...this.origins.flatMap((origin) => ["--allow-origin", origin]),
    ]);
    this.#port = Number((await this.#coordinator.prints(/http:\/\/127\.0\.0\.1:(\d+)/))[1]);
    await this.refresh();
  }

  expose(): void {
    this.front.target = this.#port;
  }

  /** Fails new requests, and leaves open sockets alone. */
  hide(): void {
    this.front.target = undefined;
  }

  freezeRedis(frozen: boolean): void {
    this.#redisServer!.signal(frozen ? "SIGSTOP" : "SIGCONT");
  }

  async logs(pattern: RegExp): Promise<void> {
    await this.#coordinator!.prints(pattern);
  }

  async start(database?: string): Promise<void> {
    await this.startHidden(database);
    this.expose();
  }

  /** Starts a second coordinator, and returns a function that kills the first, so that this one leads. */
  async startSuccessor(): Promise<() => Promise<void>> {
    const first = this.#coordinator!;
    await this.start();
    return () => first.kill();
  }

  async killCoordinator(): Promise<void> {
    this.hide();
    await this.#coordinator?.kill();
  }

  /** Starts a real `rollcall worker`, whose record soon expires if it is killed. */
  worker(authority: string, ...flags: string[]): Process {
    return this.run(this.#binary, [
      "worker", "--discovery", this.#discovery, "--authority", authority, "--hostname", `${authority}.test`,
      "--port-range", "10205-10300", "--heartbeat", "250ms", "--ttl", "2s", ...flags,
    ]);
  }

  /** Runs an operation with full access, around the front. */
  async graphql<Answer>(query: string, variables = {}, token = secret): Promise<Answer> {
    const response = await fetch(`http://127.0.0.1:${this.#port}/graphql`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ query, variables }),
    });
    const { data, errors } = await response.json();
    assert.equal(errors, undefined);
    return data;
  }

  async refresh(): Promise<void> {
    await eventually(() => this.graphql("mutation { refreshDiscovery(force: true) { added } }"));
  }

  /** Writes records as Backend.AI does, and returns once they are reconciled. */
  async announce(...announcements: Announcement[]): Promise<void> {
    await this.#redis(announcements.flatMap(({ authority, hostname = `${authority}.test`, version = "1.0.0", labels = {}, extra }) => {
      const id = this.#ids.get(authority) ?? randomUUID();
      this.#ids.set(authority, id);
      const now = Date.now() / 1000;
      const fields = {
        id, labels, version, display_name: authority, service_group: "appproxy-worker",
        health_status: { registration_time: now, last_heartbeat: now },
        endpoint: { address: hostname, port: 10201, protocol: "http", prometheus_address: `${hostname}:10201` },
        extra: { frontend_mode: "port", port_range: [10205, 10300], accepted_traffics: ["interactive"], ...extra },
      };
      const values = Object.entries(fields).flatMap(([name, value]) => [name, JSON.stringify(value)]);
      return [["HSET", this.#key(authority), ...values], ["EXPIRE", this.#key(authority), "3600"]];
    }));
  }

  /** Deletes records, and returns once that is reconciled. */
  async vanish(...authorities: string[]): Promise<void> {
    await this.#redis(authorities.map((authority) => ["DEL", this.#key(authority)]));
  }

  #key(authority: string): string {
    return `service_discovery.appproxy-worker.${this.#ids.get(authority)}`;
  }

  async #redis(commands: string[][]): Promise<void> {
    await this.sendToRedis(commands);
    await this.refresh();
  }

  async sendToRedis(commands: string[][]): Promise<void> {
    const piping = promisify(execFile)("redis-cli", ["-s", this.#redisSocket, "--pipe"]);
    const encode = (words: string[]) => `*${words.length}\r\n${words.map((word) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`).join("")}`;
    piping.child.stdin!.end([["MULTI"], ...commands, ["EXEC"]].map(encode).join(""));
    await piping;
  }

  async close(): Promise<void> {
    await Promise.all(this.#processes.map((started) => started.kill()));
    this.front.close();
    this.#redisPort.close();
    await rm(this.#folder, { recursive: true, force: true });
  }
}
