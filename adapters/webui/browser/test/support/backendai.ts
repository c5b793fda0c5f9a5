import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { chmod, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Process } from "./processes.ts";

const fixtures = fileURLToPath(new URL("../../../../adaptertest/pgtest/backendai/", import.meta.url));
const debianFolder = "/usr/lib/postgresql";
/** PostgreSQL refuses to run as root. */
const account = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

/** A real PostgreSQL with Backend.AI's tables, on a Unix socket. */
export class BackendAI {
  url = "";

  #programs = "";
  #folder = "";
  #server?: Process;

  async start(): Promise<void> {
    const [version] = await readdir(debianFolder).catch(() => []);
    this.#programs = version ? join(debianFolder, version, "bin") : "";
    this.#folder = await mkdtemp(join(tmpdir(), "rollcall-pg-"));
    await chmod(this.#folder, 0o777);
    const options = { ...account, cwd: this.#folder };
    await promisify(execFile)(join(this.#programs, "initdb"), ["--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C", "--username=postgres"], options);
    this.#server = new Process(join(this.#programs, "postgres"), ["-D", "data", "-F", "-h", "", "-k", this.#folder], {}, options);
    await this.#server.prints(/ready to accept/);
    this.url = `postgres://postgres@/postgres?host=${this.#folder}`;
    await this.#psql("-f", join(fixtures, "tables.sql"), "-f", join(fixtures, "models.sql"));
  }

  /** Places apps on a worker, as Backend.AI's coordinator does. */
  async openApps(authority: string, user: string, n: number, app = "jupyter"): Promise<void> {
    const done = await this.#psql("-c", `
      WITH w AS (UPDATE workers SET occupied_slots = occupied_slots + ${n} WHERE authority = '${authority}' RETURNING id, occupied_slots)
      INSERT INTO circuits (app, protocol, worker, app_mode, frontend_mode, port, open_to_public, user_id, session_ids, route_info)
      SELECT '${app}', 'HTTP', id, 'INTERACTIVE', 'PORT', 10205 + occupied_slots - i, false, '${user}', ARRAY[gen_random_uuid()], '[]'
      FROM w, generate_series(1, ${n}) i`);
    assert.equal(done.trim(), `INSERT 0 ${n}`);
  }

  async closeApps(authority: string): Promise<void> {
    await this.#psql("-c", `
      WITH w AS (UPDATE workers SET occupied_slots = 0 WHERE authority = '${authority}' RETURNING id)
      DELETE FROM circuits USING w WHERE worker = w.id`);
  }

  async #psql(...args: string[]): Promise<string> {
    return (await promisify(execFile)(join(this.#programs, "psql"), ["-X", "-v", "ON_ERROR_STOP=1", ...args, this.url])).stdout;
  }

  async close(): Promise<void> {
    await this.#server?.kill("SIGQUIT");
    await rm(this.#folder, { recursive: true, force: true });
  }
}
