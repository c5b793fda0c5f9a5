// Backend.AI's web UI marks its theme on the document instead of setting color-scheme.

const watchers = new Set<() => void>();
const observer = new MutationObserver(() => watchers.forEach((changed) => changed()));

export function pageTheme(): string | undefined {
  return document.body?.classList.contains("dark-theme") ? "dark" : document.documentElement.dataset.theme;
}

export function watchPageTheme(changed: () => void): void {
  observer.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  if (document.body) observer.observe(document.body, { attributeFilter: ["class"] });
  watchers.add(changed);
}

export function unwatchPageTheme(changed: () => void): void {
  watchers.delete(changed);
  if (watchers.size === 0) observer.disconnect();
}
