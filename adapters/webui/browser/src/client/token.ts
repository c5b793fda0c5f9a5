import { Failure } from "./session.ts";
import { within } from "./wait.ts";

/** A token, or a function that is asked for one before each connection. */
export type Token = string | null | undefined | (() => string | Promise<string>);

/** Returns the text to send, or a failure that tells the page's author what to mend. */
export async function readToken(token: Token, timeout: number): Promise<string> {
  let text: unknown = token;
  try {
    if (typeof token === "function") text = await within(timeout, token());
  } catch (error) {
    throw new Failure(`The page's token function failed (${error instanceof Error ? error.message : error}).`);
  }
  text ??= "";
  if (typeof text !== "string") throw new Failure(`The page's token must be a string, not ${Object.prototype.toString.call(text)}.`);
  if (/[^ -~]/.test(text.trim())) throw new Failure("A browser can send only an ASCII token.", "UNAUTHENTICATED");
  return text.trim();
}
