/** Resolves after a time, or as soon as the signal aborts. */
export function sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    signal.addEventListener("abort", wake);
  });
}

/** Runs a job once in each period, until the job fails or the signal aborts. */
export async function every(milliseconds: number, signal: AbortSignal, job: () => Promise<unknown>): Promise<void> {
  for (;;) {
    await sleep(milliseconds, signal);
    if (signal.aborted) return;
    await job();
  }
}

/** Spaces out attempts, with jitter. The first retry after a healthy spell is immediate. */
export class Backoff {
  #failures = 0;
  #startedAt = performance.now();

  async wait(signal: AbortSignal): Promise<void> {
    if (performance.now() - this.#startedAt > 5000) this.#failures = 0;
    const ceiling = this.#failures === 0 ? 0 : Math.min(5000, 250 * 2 ** this.#failures);
    this.#failures++;
    await sleep(ceiling * (0.5 + Math.random() / 2), signal);
    this.#startedAt = performance.now();
  }
}

/** Rejects if the value takes longer than this to come. */
export function within<Value>(milliseconds: number, value: Value | Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`no answer in ${milliseconds / 1000} s`)), milliseconds);
    Promise.resolve(value).then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
