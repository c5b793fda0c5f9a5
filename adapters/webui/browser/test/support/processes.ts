import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** Generous, for a loaded machine: a passing test never waits this long. */
export const patience = 90_000;

/** Runs a check until it stops throwing. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  const deadline = performance.now() + patience;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

export class Process {
  #child: ChildProcess;
  #closed: Promise<unknown>;
  #output = "";

  constructor(command: string, args: string[], env: Record<string, string> = {}, options: SpawnOptions = {}) {
    this.#child = spawn(command, args, { ...options, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    this.#closed = once(this.#child, "close");
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream!.on("data", (text) => (this.#output += text));
  }

  /** Waits for the process to print something, and returns the match. */
  async prints(pattern: RegExp): Promise<RegExpMatchArray> {
    const match = await eventually(() => {
      const found = this.#output.match(pattern);
      if (!found && this.#child.exitCode === null) throw new Error(`no ${pattern} in:\n${this.#output}`);
      return found;
    });
    if (!match) throw new Error(`${this.#child.spawnfile} exited:\n${this.#output}`);
    return match;
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    this.#child.kill(signal);
    await this.#closed;
  }
}
