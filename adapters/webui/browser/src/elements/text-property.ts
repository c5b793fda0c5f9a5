import type { ReactiveElement } from "lit";
import { property } from "lit/decorators.js";

/** A reactive property that always holds a string. Removing its attribute gives null, and frameworks pass undefined. */
export function textProperty(prototype: ReactiveElement, name: string): void {
  const texts = new WeakMap<object, string>();
  Object.defineProperty(prototype, name, {
    configurable: true,
    get() {
      return texts.get(this);
    },
    set(value: unknown) {
      texts.set(this, String(value ?? ""));
    },
  });
  property()(prototype, name);
}
